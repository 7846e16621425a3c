#include "models/serving/costs/health.h"

#include <algorithm>

#include "topology/routing/router.h"

namespace podsim::serving {

Layout faults_held_at(const Layout& layout, Duration time) {
  Layout held;
  for (Fault fault : layout.faults()) {
    if (time < to_duration(fault.at()) || (fault.has_until() && time >= to_duration(fault.until()))) continue;
    fault.clear_at();
    fault.clear_until();
    *held.add_faults() = std::move(fault);
  }
  return held;
}

Health::Health(const Site& site, const Layout& held)
    : pod(held.faults().empty() ? site.pod : site.whole_system()),
      is_alive(site.layout.replicas(), true),
      pace(site.layout.rows(), 1) {
  const ReplicaLayout& layout = site.layout;
  pod.stack = site.pod.stack;
  *pod.layout.mutable_faults() = held.faults();
  pod.faults = Faults(pod.fabric, pod.layout);
  if (pod.faults.empty()) return;
  Router router(pod.fabric, site.options.routing(), pod.faults.dead_link_sets().front(), pod.fabric.slices());
  for (int row = 0; row < layout.rows(); ++row) {
    std::vector<DeviceId> devices = layout.devices_of_row(row);
    for (DeviceId& device : devices) {
      device = site.in_system(device);
      const auto fault = pod.faults.chips().find(pod.fabric.chip_of(device));
      if (fault != pod.faults.chips().end()) pace[row] = std::min(pace[row], Faults::factor_at(fault->second, {}));
    }
    const int replica = row / layout.stages();
    router.send_to_each(site.in_system(layout.devices_of_rank(replica, 0).front()), devices, 1);
    if (router.take().cut || pace[row] == 0) is_alive[replica] = false;
  }
}

}  // namespace podsim::serving
