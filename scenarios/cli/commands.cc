#include "scenarios/cli/commands.h"

#include <fmt/format.h>

#include "analysis/report/report_text.h"
#include "analysis/storage/output_file.h"
#include "analysis/summary/summary_text.h"
#include "analysis/text/json.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/program_file.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/calibration/calibrate.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/plan.h"
#include "scenarios/studies/plan/plan_text.h"
#include "scenarios/studies/sweep/sweep.h"
#include "scenarios/studies/what_if.h"

namespace podsim {

ScenarioFile scenario_of(const Arguments& arguments) {
  ScenarioFile file = ScenarioFile::load(arguments.subject);
  for (const std::string& setting : arguments.settings) file.set(setting);
  return file;
}

void run_command(const Arguments& arguments) {
  const std::filesystem::path output =
      arguments.output.empty() ? std::filesystem::path(arguments.subject).stem().string() + ".h5" : arguments.output;
  const ScenarioFile file = scenario_of(arguments);
  if (!arguments.no_timeline) check_output_path(output, arguments.subject);
  if (arguments.what_if && file.read().workload().has_fleet())
    throw InputError("", "--what-if doubles rates that a fleet's life does not depend on",
                     "sweep its failure rates instead");
  std::vector<Doubling> doubled;
  const RunResult result = [&] {
    const Simulation simulation(file);
    if (!arguments.no_timeline) simulation.check_output(output);
    if (arguments.what_if) doubled = doublings(simulation);
    ProgressBar bar;
    return simulation.run(!arguments.no_timeline, {[&](double share) { bar.show(share); }});
  }();
  print_warnings(result.summary.warnings());
  if (!arguments.no_timeline) write_whole_file(output, result.file);
  WhatIf what_if;
  if (arguments.what_if) {
    ProgressBar bar;
    what_if = ask_what_if(file, result.summary, doubled, [&](double share) { bar.show(share); });
  }
  if (arguments.json) return print_result((arguments.what_if ? to_json(what_if) : to_json(result.summary)) + "\n");
  print_result(format_summary(result.summary) + format_what_if(what_if) +
               (arguments.no_timeline ? "" : fmt::format("\nTimeline: {}\n", output.string())));
}

void check_command(const Arguments& arguments) {
  const Simulation simulation(scenario_of(arguments));
  print_warnings(simulation.warnings().all());
  print_result(simulation.resolved_yaml(true));
}

void convert_command(const Arguments& arguments) {
  const ScenarioFile file = scenario_of(arguments);
  check_output_path(arguments.output, arguments.subject);
  const Simulation simulation(file);
  simulation.check_output(arguments.output);
  print_warnings(simulation.warnings().all());
  write_whole_file(arguments.output, program_file_content(simulation.program(), arguments.output));
}

void sweep_command(const Arguments& arguments) {
  const SweepGrid grid(scenario_of(arguments), arguments.variations);
  const SweepRequest request{arguments.output, Shard::parse(arguments.shard), thread_count(arguments.threads),
                             arguments.timelines};
  const auto table = [&] {
    ProgressBar bar;
    return run_sweep(grid, request, [&](double share) { bar.show(share); });
  }();
  if (!table)
    return print_note(
        "this shard is done; the last to finish writes the table, and until then any there is an old one");
  print_result(table->text() + fmt::format("\nAll columns, and each point's warnings: {}\n",
                                           (request.folder / "results.csv").string()));
}

void plan_command(const Arguments& arguments) {
  const ScenarioFile file = scenario_of(arguments);
  if (!arguments.output.empty()) check_output_path(arguments.output, arguments.subject);
  const PlanReport report = [&] {
    ProgressBar bar;
    return plan(file, thread_count(arguments.threads), [&](double share) { bar.show(share); });
  }();
  if (!report.candidates().empty()) {
    print_warnings(report.candidates(0).summary().warnings());
    if (const std::string& best = report.candidates(0).scenario(); !arguments.output.empty()) {
      Simulation(ScenarioFile(best, arguments.subject)).check_output(arguments.output);
      write_whole_file(arguments.output, best);
    }
  }
  if (report.candidates().empty() && !arguments.output.empty())
    print_note("warning: nothing fits, so " + arguments.output + " is not written");
  print_result(arguments.json ? to_json(report) + "\n" : format_plan(report));
}

void calibrate_command(const Arguments& arguments) {
  check_output_path(arguments.output, arguments.subject);
  const Calibrated result = calibrate(arguments.subject, arguments.cross_validate);
  write_whole_file(arguments.output, result.chip_file);
  if (arguments.json) return print_result(to_json(result.report) + "\n");
  print_result(format_calibration(result.report) +
               fmt::format("\nTo use them, give `chip: {}` in a scenario's system.\n", arguments.output));
}

}  // namespace podsim
