#include <fmt/format.h>

#include "analysis/text/json.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/cli/chip_listing.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/model_listing.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/run/simulation.h"
#include "scenarios/setup/system.h"
#include "topology/describe.h"

namespace podsim {
namespace {

// A slice's name or a chip's, as a scenario that does nothing.
ScenarioFile idle_scenario(const Arguments& arguments) {
  ScenarioFile file(std::string("{system: {ideal: true}, workload: {program: {ops: [{delay: 0 s}]}}}"), "");
  const bool is_chip = !arguments.shape.empty() && arguments.subject.find('-') == std::string::npos;
  file.set(is_chip ? "system.chip" : "system.slice", parse_argument(yaml_scalar(arguments.subject), "podsim"));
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
  if (!arguments.shape.empty()) file.set("system.shape", parse_argument(yaml_scalar(arguments.shape), "--shape"));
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
