#pragma once

#include <CLI/CLI.hpp>
#include <memory>
#include <string>
#include <vector>

#include "scenarios/cli/printing.h"
#include "scenarios/input/scenario_file.h"

namespace podsim {

// A command is a struct of its options. Its `define_flags(CLI::App&)` binds them to the command line, and its
// `run()` does the work.
template <typename Command>
void add_command(CLI::App& app, const char* name, const char* about) {
  const auto command = std::make_shared<Command>();
  command->define_flags(*app.add_subcommand(name, about)->callback([command] { command->run(); }));
}

// The scenario that a command works on.
struct ScenarioOptions {
  std::string path;
  std::vector<std::string> settings;

  void define_flags(CLI::App& app, const char* name = "scenario", const char* about = "A scenario file") {
    app.add_option(name, path, about)->required();
    app.add_option("--set", settings, "Change a field: path=value")->allow_extra_args(false);
  }

  ScenarioFile with_settings(ScenarioFile file) const {
    for (const std::string& setting : settings) file.set(setting);
    return file;
  }

  ScenarioFile load() const { return with_settings(ScenarioFile::load(path)); }
};

}  // namespace podsim
