#include <fmt/format.h>

#include "analysis/report/report_text.h"
#include "analysis/storage/output_file.h"
#include "analysis/summary/summary_text.h"
#include "analysis/text/json.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/output.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/program_file.h"
#include "scenarios/run/simulation.h"
#include "scenarios/setup/maxtext_input.h"
#include "scenarios/studies/what_if.h"

namespace podsim {
namespace {

struct RunCommand {
  ScenarioOptions scenario;
  std::string output;
  bool no_timeline = false;
  bool what_if = false;
  bool json = false;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_flag("--no-timeline", no_timeline, "Write no timeline")
        ->excludes(app.add_option("-o,--output", output, "The timeline's file; default: the scenario's name with .h5"));
    app.add_flag("--what-if", what_if, "Also simulate with the MXU, HBM, ICI and DCN doubled");
    define_json_flag(app, json);
  }

  void run() const {
    const std::filesystem::path timeline =
        output.empty() ? std::filesystem::path(scenario.path).stem().string() + ".h5" : output;
    const ScenarioFile file = scenario.load();
    if (!no_timeline) check_output_path(timeline, scenario.path);
    ScenarioDraft draft(file);
    if (what_if) draft.share_inputs();
    if (what_if && draft.values().workload().has_fleet())
      throw InputError("", "--what-if doubles rates that a fleet's life does not depend on",
                       "sweep its failure rates instead");
    Chip chip;
    const RunResult result = with_progress_bar([&](const Progress& progress) {
      const Simulation simulation(draft);
      if (!no_timeline) simulation.resolved().check_output(timeline);
      chip = simulation.resolved().pod().device.chip();
      return simulation.run(!no_timeline, {progress});
    });
    print_warnings(result.summary.warnings());
    if (!no_timeline) write_whole_file(timeline, result.file);
    WhatIf answer;
    if (what_if) {
      answer = with_progress_bar(
          [&](const Progress& progress) { return ask_what_if(draft, chip, result.summary, progress); });
    }
    if (json) return print_result((what_if ? to_json(answer) : to_json(result.summary)) + "\n");
    print_result(format_summary(result.summary) + format_what_if(answer) +
                 (no_timeline ? "" : fmt::format("\nTimeline: {}\n", timeline.string())));
  }
};

struct CheckCommand {
  ScenarioOptions scenario;

  void define_flags(CLI::App& app) { scenario.define_flags(app); }

  void run() const {
    const Simulation simulation(scenario.load());
    print_warnings(simulation.warnings().all());
    print_result(simulation.resolved().yaml(ResolvedScenario::Paths::kAbsolute));
  }
};

struct ConvertCommand {
  ScenarioOptions scenario;
  std::string output;
  std::string format = "program";

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_option("-o,--output", output, "A .yaml or .pb file; - prints YAML")->required();
    app.add_option("--to", format, "Default: program")->check(CLI::IsMember({"program", "maxtext"}));
  }

  void run() const {
    const ScenarioFile file = scenario.load();
    const Output out(output, scenario.path);
    const Simulation simulation(file);
    if (out.is_file()) simulation.resolved().check_output(output);
    Warnings warnings = simulation.warnings();
    const std::string content = format == "maxtext" ? maxtext_config_of(simulation.resolved(), warnings)
                                                    : program_file_content(simulation.resolved().standalone_program(),
                                                                           out.is_file() ? output : "program.yaml");
    print_warnings(warnings.all());
    out.write(content);
  }
};

}  // namespace

void add_run_commands(CLI::App& app) {
  add_command<RunCommand>(app, "run", "Simulate a scenario");
  add_command<CheckCommand>(app, "check", "Validate a scenario, and print it with every default filled in");
  add_command<ConvertCommand>(app, "convert",
                              "Write a scenario's workload as a native program, or as MaxText's settings");
}

}  // namespace podsim
