#include <fmt/format.h>

#include "analysis/storage/outputs.h"
#include "engine/base/errors.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/field_reference.h"
#include "scenarios/input/files.h"
#include "scenarios/input/json_schema.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

constexpr const char* kSchemaFile = "podsim.schema.json";
constexpr const char* kStarters[] = {
#include "scenarios/cli/starter.inc"
};

// Each release writes a different schema, so this looks only for podsim's definition of a workload.
bool is_own_schema(const std::filesystem::path& path) {
  try {
    const Document schema = parse_argument(read_file(path, kLargestDocument), "");
    return schema.nearest("definitions").find(Workload::descriptor()->full_name()) != nullptr;
  } catch (const InputError&) {
    return false;
  }
}

struct InitCommand {
  std::string file;

  void define_flags(CLI::App& app) { app.add_option("file", file, "Default: scenario.yaml"); }

  void run() const {
    const std::filesystem::path path = file.empty() ? "scenario.yaml" : file;
    const std::filesystem::path schema = path.parent_path() / kSchemaFile;
    Outputs outputs;
    // The user may have edited an existing scenario, so it is never replaced.
    outputs.claim(path,
                  {{[](const auto& /*path*/) { return false; }, "give another name, as in `podsim init next.yaml`"}});
    outputs.claim(schema, {{is_own_schema, "move that file away"}});
    outputs.put(path, fmt::format("# yaml-language-server: $schema={}\n{}", kSchemaFile, kStarters[0]));
    outputs.put(schema, json_schema(*Scenario::descriptor()));
    outputs.commit();
    print_text(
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
