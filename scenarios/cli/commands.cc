#include "scenarios/cli/commands.h"

#include <fmt/core.h>

#include "analysis/io/json.h"
#include "analysis/io/output_file.h"
#include "analysis/io/text_table.h"
#include "analysis/report/report_text.h"
#include "analysis/summary_text.h"
#include "engine/quantity.h"
#include "engine/text.h"
#include "models/chips/catalog.h"
#include "scenarios/calibration/calibrate.h"
#include "scenarios/chip_listing.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/model_listing.h"
#include "scenarios/parallel.h"
#include "scenarios/plan/plan.h"
#include "scenarios/program_file.h"
#include "scenarios/simulation.h"
#include "scenarios/sweep/sweep.h"
#include "scenarios/system.h"
#include "scenarios/what_if.h"
#include "topology/describe.h"

namespace podsim {
namespace {

ScenarioFile scenario_of(const Arguments& arguments) {
  ScenarioFile file = ScenarioFile::load(arguments.subject);
  for (const std::string& setting : arguments.settings) file.set(setting);
  return file;
}

// A slice's name or a chip's, as a scenario that does nothing.
ScenarioFile idle_scenario(const Arguments& arguments) {
  ScenarioFile file(std::string("{system: {ideal: true}, workload: {program: {ops: [{delay: 0 s}]}}}"), "");
  const auto set = [&](const char* field, const std::string& text, const std::string& origin) {
    if (!text.empty()) file.set(field, parse_argument(yaml_scalar(text), origin));
  };
  const bool is_chip = !arguments.shape.empty() && arguments.subject.find('-') == std::string::npos;
  set(is_chip ? "system.chip" : "system.slice", arguments.subject, "podsim");
  set("system.shape", arguments.shape, "--shape");
  for (const std::string& setting : arguments.settings) file.set(setting);
  return file;
}

std::string format_topology(const TopologyReport& report) {
  std::vector<std::string> sides;
  std::vector<std::string> wrapped;
  for (int axis = 0; axis < report.shape_size(); ++axis) {
    sides.push_back(std::to_string(report.shape(axis)));
    if (report.wrap(axis)) wrapped.emplace_back(kAxisNames[axis]);
  }
  std::vector<std::vector<std::string>> rows = {
      {"Size", fmt::format("{} chips, {} devices, {} hosts", format_count(report.chips()),
                           format_count(report.devices()), format_count(report.hosts()))},
      {"Wraps on", wrapped.empty() ? "no axis" : join(wrapped) + (report.twisted() ? ", twisted" : "")},
      {"ICI links", fmt::format("{} directed, {} of them optical", format_count(report.links()),
                                format_count(report.optical_links()))},
      {"Distance", fmt::format("{} hops at most, {:.2f} on average", report.diameter(), report.mean_hops())}};
  for (const TopologyReport::Axis& axis : report.mesh())
    rows.push_back({fmt::format("Axis {}={}", axis.name(), axis.size()), axis.lands_on()});
  return fmt::format("{}{} {}\n\n{}", report.slices() > 1 ? fmt::format("{} slices of ", report.slices()) : "",
                     report.chip(), join(sides, "x"), format_table(rows, "", 2));
}

}  // namespace

void check_output(const std::filesystem::path& output, const Arguments& arguments) {
  check_output_path(output);
  std::error_code ignored;
  if (!std::filesystem::equivalent(output, arguments.subject, ignored)) return;
  throw InputError(SourceLocation{output.string(), 0}, "the output would replace the input", "give it another name");
}

void run_command(const Arguments& arguments) {
  const std::filesystem::path output =
      arguments.output.empty() ? std::filesystem::path(arguments.subject).stem().string() + ".h5" : arguments.output;
  const ScenarioFile file = scenario_of(arguments);
  if (!arguments.no_timeline) check_output(output, arguments);
  if (arguments.what_if && file.read().workload().has_fleet())
    throw InputError("", "--what-if doubles rates that a fleet's life does not depend on",
                     "sweep its failure rates instead");
  const RunResult result = [&] {
    ProgressBar bar;
    return Simulation(file).run(!arguments.no_timeline, [&](double share) { bar.show(share); });
  }();
  print_warnings(result.summary.warnings());
  if (!arguments.no_timeline) write_whole_file(output, result.file);
  WhatIf what_if;
  if (arguments.what_if) {
    ProgressBar bar;
    what_if = ask_what_if(file, result.summary, [&](double share) { bar.show(share); });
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
  check_output(arguments.output, arguments);
  const Simulation simulation(file);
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
  if (!table) return print_note("this shard is done; the last to finish writes the table");
  print_result(table->text() + fmt::format("\nAll columns, and each point's warnings: {}\n",
                                           (request.folder / "results.csv").string()));
}

void plan_command(const Arguments& arguments) {
  const ScenarioFile file = scenario_of(arguments);
  if (!arguments.output.empty()) check_output(arguments.output, arguments);
  const PlanReport report = [&] {
    ProgressBar bar;
    return plan(file, thread_count(arguments.threads), [&](double share) { bar.show(share); });
  }();
  if (!report.candidates().empty()) {
    print_warnings(report.candidates(0).summary().warnings());
    if (!arguments.output.empty()) write_whole_file(arguments.output, report.candidates(0).scenario());
  }
  print_result(arguments.json ? to_json(report) + "\n" : format_plan(report));
}

void calibrate_command(const Arguments& arguments) {
  check_output(arguments.output, arguments);
  const Calibrated result = calibrate(arguments.subject, arguments.cross_validate);
  write_whole_file(arguments.output, result.chip_file);
  if (arguments.json) return print_result(to_json(result.report) + "\n");
  print_result(format_calibration(result.report) +
               fmt::format("\nTo use them, give `chip: {}` in a scenario's system.\n", arguments.output));
}

void chips_command(const Arguments& arguments) {
  const ChipList list =
      list_figures(arguments.subject.empty() ? all_chips() : std::vector{find_chip(arguments.subject)});
  if (arguments.json) return print_result(to_json(list) + "\n");
  print_result(format_figures(list) + (arguments.subject.empty() ? "\n" + format_overview(list) : ""));
}

void models_command(const Arguments& arguments) {
  const ModelList list = list_models();
  print_result(arguments.json ? to_json(list) + "\n" : format_models(list));
}

void topology_command(const Arguments& arguments) {
  ScenarioFile file = is_file_name(arguments.subject) ? scenario_of(arguments) : idle_scenario(arguments);
  if (arguments.twisted) file.set("system.twisted", parse_argument("true", "--twisted"));
  if (!arguments.mesh.empty()) file.set("mesh", parse_argument(yaml_scalar(arguments.mesh), "--mesh"));
  const Simulation simulation(file);
  print_warnings(simulation.warnings().all());
  Warnings told;
  const Placement placement(simulation.pod().fabric, simulation.scenario().mesh_spec(), told);
  if (arguments.graphviz) return print_result(to_graphviz(simulation.pod().fabric, placement));
  TopologyReport report = describe_topology(simulation.pod().fabric, placement);
  report.set_chip(simulation.pod().device.chip().name());
  print_result(arguments.json ? to_json(report) + "\n" : format_topology(report));
}

}  // namespace podsim
