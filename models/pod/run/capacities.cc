#include "models/pod/run/capacities.h"

namespace podsim {
namespace {

std::array<double, kUnits> unit_efficiencies(const Calibration& calibration) {
  return {calibration.mxu_efficiency(), calibration.vpu_efficiency(), calibration.hbm_efficiency(), 1};
}

}  // namespace

void add_resources(const FoldedRun& run, Engine& engine) {
  const Pod& pod = run.pod();
  for (int row = 0; row < run.rows(); ++row) {
    for (const double efficiency : unit_efficiencies(pod.device.calibration())) engine.add_resource(efficiency);
  }
  for (int row = 0; row < run.link_rows(); ++row) engine.add_resource(pod.efficiency(run.link_of_row(row)));
  engine.add_resource(0);
}

void apply_faults(const FoldedRun& run, Engine& engine) {
  const Pod& pod = run.pod();
  for (const auto& [link, history] : pod.faults.links()) {
    engine.set_capacity(run.link_resource(run.row_of_link(link)),
                        pod.efficiency(pod.fabric.link(link)) * Faults::factor_at(history, engine.now()));
  }
  const auto efficiencies = unit_efficiencies(pod.device.calibration());
  for (const auto& [chip, history] : pod.faults.chips()) {
    for (int core = 0; core < pod.fabric.devices_per_chip(); ++core) {
      const int row = run.row_of_device(chip * pod.fabric.devices_per_chip() + core);
      for (int unit = 0; unit < kUnits; ++unit) {
        engine.set_capacity(FoldedRun::resource(row, static_cast<Unit>(unit)),
                            efficiencies[unit] * Faults::factor_at(history, engine.now()));
      }
    }
  }
}

std::vector<std::string> dead_chips(const Pod& pod, Duration time) {
  std::vector<std::string> lines;
  for (const auto& [chip, history] : pod.faults.chips()) {
    if (Faults::factor_at(history, time) == 0) lines.push_back(pod.fabric.describe(chip) + " is dead");
  }
  return lines;
}

}  // namespace podsim
