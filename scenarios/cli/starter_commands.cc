#include <fmt/format.h>

#include "analysis/storage/output_file.h"
#include "engine/base/errors.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/output.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/field_reference.h"
#include "scenarios/input/json_schema.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

constexpr const char* kSchemaFile = "podsim.schema.json";
constexpr const char* kStarters[] = {
#include "scenarios/cli/starter.inc"
};

struct InitCommand {
  std::string file;

  void define_flags(CLI::App& app) { app.add_option("file", file, "Default: scenario.yaml"); }

  void run() const {
    const std::filesystem::path path = file.empty() ? "scenario.yaml" : file;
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
};

struct SchemaCommand {
  std::string output;
  bool markdown = false;

  void define_flags(CLI::App& app) {
    app.add_option("-o,--output", output, "Write it to a file");
    app.add_flag("--markdown", markdown, "As a reference for people, with a row for each field");
  }

  void run() const {
    Output(output.empty() ? "-" : output).write(markdown ? field_reference() : json_schema(*Scenario::descriptor()));
  }
};

}  // namespace

void add_starter_commands(CLI::App& app) {
  add_command<InitCommand>(app, "init", "Write a scenario to start from");
  add_command<SchemaCommand>(app, "schema", "Print the JSON Schema of scenarios");
}

}  // namespace podsim
