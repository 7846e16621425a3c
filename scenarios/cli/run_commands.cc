#include <fmt/format.h>

#include "analysis/report/report_text.h"
#include "analysis/summary/stored_notices.h"
#include "analysis/summary/summary_text.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/program_file.h"
#include "scenarios/run/run_scenario.h"
#include "scenarios/run/write_launch.h"
#include "scenarios/studies/what_if.h"

namespace podsim {
namespace {

struct RunCommand {
  ScenarioOptions scenario;
  std::string output;
  bool no_timeline = false;
  bool what_if = false;
  ResultPrinter result;
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_flag("--no-timeline", no_timeline, "Write no timeline")
        ->excludes(app.add_option("-o,--output", output, "The timeline's file; default: the scenario's name with .h5"));
    app.add_flag("--what-if", what_if, "Also simulate with the MXU, HBM, ICI and DCN doubled");
    result.define_flag(app);
    notices.define_flag(app);
  }

  void run() const {
    const TimelineFile timeline{output.empty() ? std::filesystem::path(scenario.path).stem().string() + ".h5" : output,
                                !output.empty()};
    ScenarioDraft draft(scenario.load());
    if (what_if) prepare_for_what_if(draft);
    const Summary summary = with_progress_bar([&](const Progress& progress) {
      return run_scenario(draft, no_timeline ? std::nullopt : std::optional(timeline), progress);
    });
    notices.print(notices_of(summary));
    const std::string last_line = no_timeline ? "" : fmt::format("\nTimeline: {}\n", timeline.path.string());
    if (!what_if) return result.print(summary, format_summary(summary) + last_line);
    const WhatIf answer =
        with_progress_bar([&](const Progress& progress) { return ask_what_if(draft, summary, progress); });
    result.print(answer, format_summary(summary) + format_what_if(answer) + last_line);
  }
};

struct CheckCommand {
  ScenarioOptions scenario;
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    notices.define_flag(app);
  }

  void run() const {
    const Simulation simulation(scenario.load());
    notices.print(simulation.notices());
    print_data(simulation.resolved().yaml(ResolvedScenario::Paths::kAbsolute));
  }
};

struct ConvertCommand {
  ScenarioOptions scenario;
  std::string output;
  std::string format = "program";
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_option("-o,--output", output, "The file; a program's is .yaml or .pb. - prints it")->required();
    app.add_option("--to", format, "Default: program")->check(CLI::IsMember({"program", "launch", "maxtext"}));
    notices.define_flag(app);
  }

  void run() const {
    const ScenarioFile file = scenario.load();
    Output out(output, file.inputs());
    Notices told;
    const auto as_program = [&] {
      const Simulation simulation(file);
      told = simulation.notices();
      return program_file_content(simulation.resolved().standalone_program(), out.is_file() ? output : "program.yaml");
    };
    const std::string content =
        format == "program"
            ? as_program()
            : write_launch(ScenarioDraft(file), format == "launch" ? LaunchForm::kCommand : LaunchForm::kConfig, told);
    notices.print(told);
    out.write(content);
  }
};

}  // namespace

void add_run_commands(CLI::App& app) {
  add_command<RunCommand>(app, "run", "Simulate a scenario");
  add_command<CheckCommand>(app, "check", "Validate a scenario, and print it with every default filled in");
  add_command<ConvertCommand>(app, "convert",
                              "Write a scenario's workload as a native program, a launch, or MaxText's config");
}

}  // namespace podsim
