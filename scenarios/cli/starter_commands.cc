#include <fmt/format.h>

#include "analysis/storage/output_file.h"
#include "engine/base/errors.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/json_schema.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

constexpr const char* kSchemaFile = "podsim.schema.json";
constexpr const char* kStarters[] = {
#include "scenarios/cli/starter.inc"
};

}  // namespace

void schema_command(const Arguments& arguments) {
  std::string schema = json_schema(*Scenario::descriptor());
  if (arguments.output.empty()) return print_result(schema);
  check_output_path(arguments.output);
  write_whole_file(arguments.output, std::move(schema));
}

void init_command(const Arguments& arguments) {
  const std::filesystem::path path = arguments.subject.empty() ? "scenario.yaml" : arguments.subject;
  check_output_path(path);
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) || path.filename() == kSchemaFile)
    throw InputError(SourceLocation{path.string(), 0}, "this name is taken",
                     "give another name, as in `podsim init next.yaml`");
  write_whole_file(path.parent_path() / kSchemaFile, json_schema(*Scenario::descriptor()));
  write_whole_file(path, fmt::format("# yaml-language-server: $schema={}\n{}", kSchemaFile, kStarters[0]));
  print_result(
      fmt::format("Wrote {}, and {} for your editor. `podsim run` simulates it.\n", path.string(), kSchemaFile));
}

}  // namespace podsim
