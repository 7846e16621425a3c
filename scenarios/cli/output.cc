#include "scenarios/cli/output.h"

#include <algorithm>

#include "analysis/storage/output_file.h"
#include "scenarios/cli/terminal.h"

namespace podsim {

Output::Output(std::string name, const std::filesystem::path& input) : name_(std::move(name)) {
  if (is_file()) check_output_path(name_, input);
}

void Output::write(const Spool& content) const {
  if (is_file()) return write_whole_file(name_, content);
  constexpr std::size_t kBlock = 1 << 20;
  std::string block;
  for (std::size_t done = 0; done < content.size(); done += block.size()) {
    block.resize(std::min(kBlock, content.size() - done));
    content.read(done, block);
    print_result(block);
  }
}

}  // namespace podsim
