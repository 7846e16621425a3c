#include "scenarios/cli/printing.h"

#include <fmt/format.h>

#include "analysis/text/json.h"
#include "scenarios/cli/terminal.h"

namespace podsim {

void ResultPrinter::print(const google::protobuf::Message& result, const std::string& text) const {
  json ? print_data(to_json(result) + "\n") : print_text(text);
}

void NoticePrinter::print(const Notices& notices) const {
  for (const auto& [code, level, text] : notices.all()) {
    if (verbose || level == Notices::Level::kWarning) print_note(fmt::format("{}: {}", name_of(level), text));
  }
}

Output::Output(std::string name, std::shared_ptr<const InputLog> inputs)
    : name_(std::move(name)), outputs_(std::move(inputs)) {
  if (is_file()) outputs_.claim(name_);
}

void Output::write(Spool content) {
  if (!is_file()) return content.for_each_block(print_data);
  outputs_.put(name_, std::move(content));
  outputs_.commit();
}

}  // namespace podsim
