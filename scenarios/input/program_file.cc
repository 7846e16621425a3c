#include "scenarios/input/program_file.h"

#include <fmt/format.h>

#include "analysis/profiles/readers.h"
#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/upgrade.h"

namespace podsim {
namespace {

constexpr int kProgramVersion = 1;

bool is_text_name(const std::string& name) {
  const std::string lower = replace_all(lower_case(name), ".gz", "");
  return lower.ends_with(".yaml") || lower.ends_with(".yml") || lower.ends_with(".json");
}

void note_sources(const Document& owner, google::protobuf::RepeatedPtrField<Op>& ops) {
  const Document* list = owner.find("ops");
  for (int i = 0; list != nullptr && i < ops.size(); ++i) {
    const Document& op = list->kind == Document::Kind::kList ? list->items[i] : *list;
    const SourceLocation place = op.place.location();
    if (!ops[i].has_source() && place.line > 0)
      ops[i].set_source(fmt::format("{}:{}", std::filesystem::path(place.file).filename().string(), place.line));
    if (ops[i].has_repeat()) note_sources(*op.find("repeat"), *ops[i].mutable_repeat()->mutable_ops());
  }
}

}  // namespace

void note_sources(const Document& document, Program& program) { note_sources(document, *program.mutable_ops()); }

void check_format_version(const Program& program) {
  if (program.format_version() <= kProgramVersion) return;
  throw InputError("format_version",
                   fmt::format("this program has format version {}, and podsim reads up to {}",
                               program.format_version(), kProgramVersion),
                   "use a newer podsim");
}

SourcedProgram read_program_file(const std::string& name, InputFiles& files) {
  const std::string shown = files.locate(name).string();
  SourcedProgram read;
  if (is_text_name(name)) {
    Document& document = read.document.emplace(files.read_document(name));
    upgrade(document, *Program::descriptor(), read.notices);
    read_message(document, read.program);
    placed_in(document, [&] { check_format_version(read.program); });
    note_sources(document, read.program);
  } else {
    refuse_profile(files.locate(name));
    if (!read.program.ParseFromString(files.read(name, kLargestTrace - 1))) {
      throw InputError(SourceLocation{shown, 0}, "this is not a binary podsim program, or it is cut off",
                       "a program in YAML needs a name that ends in .yaml");
    }
    try {
      check_format_version(read.program);
      upgrade(read.program, read.notices);
      check_message(read.program);
    } catch (const InputError& error) {
      throw InputError(SourceLocation{shown, 0},
                       fmt::format("{}{}{}", error.field(), error.field().empty() ? "" : ": ", error.what()),
                       error.hint());
    }
  }
  if (read.program.has_path())
    throw InputError(SourceLocation{shown, 0}, "a program's file may not point to another", "list its `ops`");
  return read;
}

std::string program_file_content(Program program, const std::string& name) {
  program.set_format_version(kProgramVersion);
  if (is_text_name(name)) return to_yaml(program);
  if (auto bytes = to_binary(program)) return std::move(*bytes);
  throw InputError("", "the program passes the limit of 2 GiB", "run the scenario as it is");
}

}  // namespace podsim
