#include <fmt/format.h>

#include "analysis/text/json.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/run/simulation.h"
#include "scenarios/setup/system.h"
#include "topology/describe.h"

namespace podsim {
namespace {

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

struct TopologyCommand {
  ScenarioOptions subject;
  std::string shape;
  bool twisted = false;
  std::string mesh;
  bool graphviz = false;
  bool json = false;

  void define_flags(CLI::App& app) {
    subject.define_flags(app, "slice", "A name such as v5p-512, a chip with --shape, or a scenario file");
    app.add_option("--shape", shape, "Sides, as in 4x4x16");
    app.add_flag("--twisted", twisted, "Twist the torus");
    app.add_option("--mesh", mesh, "Show where these axes land, as in fsdp=-1,tensor=4");
    app.add_flag("--graphviz", graphviz, "Print a graph in the DOT language")->excludes(define_json_flag(app, json));
  }

  // A slice's name or a chip's, as a scenario that does nothing.
  ScenarioFile idle_scenario() const {
    ScenarioFile file(std::string("{system: {ideal: true}, workload: {program: {ops: [{delay: 0 s}]}}}"), "");
    const bool is_chip = !shape.empty() && subject.path.find('-') == std::string::npos;
    file.set(is_chip ? "system.chip" : "system.slice", parse_argument(yaml_scalar(subject.path), "podsim"));
    return subject.with_settings(file);
  }

  void run() const {
    ScenarioFile file = is_file_name(subject.path) ? subject.load() : idle_scenario();
    if (!shape.empty()) file.set("system.shape", parse_argument(yaml_scalar(shape), "--shape"));
    if (twisted) file.set("system.twisted", parse_argument("true", "--twisted"));
    if (!mesh.empty()) file.set("mesh", parse_argument(yaml_scalar(mesh), "--mesh"));
    const Simulation simulation(file);
    print_warnings(simulation.warnings().all());
    Warnings told;
    const Placement placement(simulation.pod().fabric, simulation.scenario().mesh_spec(), told);
    if (graphviz) return print_result(to_graphviz(simulation.pod().fabric, placement));
    TopologyReport report = describe_topology(simulation.pod().fabric, placement);
    report.set_chip(simulation.pod().device.chip().name());
    print_result(json ? to_json(report) + "\n" : format_topology(report));
  }
};

}  // namespace

void add_topology_command(CLI::App& app) { add_command<TopologyCommand>(app, "topology", "Describe a slice"); }

}  // namespace podsim
