#include "models/pod/run/pod_resources.h"

#include "engine/base/check.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {

PodResources::PodResources(const Pod& pod, const Folding& folding, Engine& engine)
    : Actor(engine), pod_(pod), folding_(folding) {
  for (DeviceClassId id; id < folding.devices.count(); ++id) {
    for (const double efficiency : unit_efficiencies(pod.device.calibration())) engine.add_resource(efficiency);
  }
  for (LinkClassId id; id < folding.links.count(); ++id)
    engine.add_resource(pod.efficiency(pod.fabric.link(folding.links.representative(id))));
  check_invariant(engine.add_resource(0) == folding.no_path(), "a pod's resources are the engine's first");
  apply_faults();
}

// Faults change here and not when their timer ends, so that all else that ends at this instant ends on the old links.
void PodResources::settle() {
  ++change_;
  apply_faults();
  for (Actor* listener : listeners_) listener->wake();
}

void PodResources::apply_faults() {
  const Duration now = engine().now();
  for (const auto& [link, history] : pod_.faults.links()) {
    engine().set_capacity(folding_.resource(folding_.links.class_of(link)),
                          pod_.efficiency(pod_.fabric.link(link)) * Faults::factor_at(history, now));
  }
  const auto efficiencies = unit_efficiencies(pod_.device.calibration());
  for (const auto& [chip, history] : pod_.faults.chips()) {
    for (int core = 0; core < pod_.fabric.devices_per_chip(); ++core) {
      const DeviceClassId id = folding_.devices.class_of(pod_.fabric.device_id(chip, core));
      for (int unit = 0; unit < kUnits; ++unit) {
        engine().set_capacity(Folding::resource(id, static_cast<Unit>(unit)),
                              efficiencies[unit] * Faults::factor_at(history, now));
      }
    }
  }
  const auto& changes = pod_.faults.changes();
  if (change_ + 1 < changes.size()) engine().set_timer(changes[change_ + 1].time - now, {this});
}

std::vector<std::string> PodResources::dead_chips() const {
  std::vector<std::string> lines;
  for (const auto& [chip, history] : pod_.faults.chips()) {
    if (Faults::factor_at(history, engine().now()) == 0) lines.push_back(pod_.fabric.describe(chip) + " is dead");
  }
  return lines;
}

}  // namespace podsim
