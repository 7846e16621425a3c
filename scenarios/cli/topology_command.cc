#include <fmt/format.h>

#include "analysis/profiles/readers.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/run/simulation.h"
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
  const std::vector<std::string> wraps = {
      "Wraps on", wrapped.empty() ? "no axis" : join(wrapped) + (report.twisted() ? ", twisted" : "")};
  const std::vector<std::string> family = {
      "Wiring", report.family() + (report.switches() > 0 ? ", switches: " + format_count(report.switches()) : "")};
  const std::string vms = report.vms() == report.hosts() ? "" : " as " + format_count(report.vms(), "VM");
  std::vector<std::vector<std::string>> rows = {
      {"Size", fmt::format("{}, {}, {}{}", format_count(report.chips(), "chip"),
                           format_count(report.devices(), "device"), format_count(report.hosts(), "host"), vms)},
      report.family() == "torus" ? wraps : family,
      {"ICI links", fmt::format("{} directed, {} of them optical", format_count(report.links()),
                                format_count(report.optical_links()))},
      {"Distance", fmt::format("{} hops at most, {:.2f} on average", report.diameter(), report.mean_hops())},
      {"Bisection", format_metric(report.bisection_bandwidth(), "B/s") + " each way"}};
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
  ResultPrinter result;
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    subject.define_flags(app, "slice", "A name such as v5p-512, a chip with --shape, or a scenario file");
    app.add_option("--shape", shape, "Sides, as in 4x4x16");
    app.add_flag("--twisted", twisted, "Twist the torus");
    app.add_option("--mesh", mesh, "Show where these axes land, as in fsdp=-1,tensor=4");
    app.add_flag("--graphviz", graphviz, "Print a graph in the DOT language")->excludes(result.define_flag(app));
    notices.define_flag(app);
  }

  // A slice's name or a chip's, as a scenario that does nothing. Fields from --set take precedence.
  ScenarioDraft idle_scenario() const {
    ScenarioDraft draft = ScenarioDraft::partial(subject.with_settings(ScenarioFile(Document(), "")));
    System& system = *draft.values().mutable_system();
    const bool is_chip = !shape.empty() && subject.path.find('-') == std::string::npos;
    if (!(is_chip ? system.has_chip() : system.has_slice())) {
      *(is_chip ? system.mutable_chip() : system.mutable_slice()) = subject.path;
      draft.note_origin(is_chip ? "system.chip" : "system.slice", "podsim");
    }
    if (!system.has_ideal()) system.set_ideal(true);
    if (!draft.values().has_workload()) draft.values().mutable_workload()->mutable_program()->add_ops()->set_delay(0);
    return draft;
  }

  ScenarioDraft scenario() const {
    ScenarioDraft draft = is_file_name(subject.path) ? ScenarioDraft::partial(subject.load()) : idle_scenario();
    if (!shape.empty()) {
      draft.values().mutable_system()->mutable_layout()->set_shape(shape);
      draft.note_origin("system.shape", "--shape");
    }
    if (twisted) {
      draft.values().mutable_system()->mutable_layout()->set_twisted(true);
      draft.note_origin("system.twisted", "--twisted");
    }
    if (!mesh.empty()) {
      draft.values().mutable_mesh_spec()->set_mesh(mesh);
      draft.note_origin("mesh", "--mesh");
    }
    return draft;
  }

  void run() const {
    refuse_profile(subject.path);
    const Simulation simulation(scenario());
    const ResolvedScenario& resolved = simulation.resolved();
    notices.print(simulation.notices());
    Notices told;
    const Placement placement(resolved.pod().fabric, resolved.scenario().mesh_spec(), told);
    if (graphviz) return print_data(to_graphviz(resolved.pod().fabric, placement));
    TopologyReport report = describe_topology(resolved.pod().fabric, placement);
    report.set_chip(resolved.pod().device.chip().name());
    result.print(report, format_topology(report));
  }
};

}  // namespace

void add_topology_command(CLI::App& app) { add_command<TopologyCommand>(app, "topology", "Describe a slice"); }

}  // namespace podsim
