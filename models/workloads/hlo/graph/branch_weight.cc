#include "models/workloads/hlo/graph/branch_weight.h"

#include "engine/base/notices.h"
#include "models/chips/catalog.h"
#include "models/kernels/kernel_cost.h"

namespace podsim::hlo {

double branch_weight(const ModuleGraph& graph) {
  static const DeviceModel device(find_chip("v5p"), true);
  const FabricSpec& fabric = device.chip().fabric();
  Notices unheard;
  double total = 0;
  for (const Node& node : graph.nodes) {
    double seconds = (node.work.vector_ops + node.work.transcendentals) / device.vector_peak();
    if (node.kind == Node::Kind::kCollective) {
      seconds = static_cast<double>(node.action->collective().size()) / fabric.ici_bandwidth();
    } else if (node.action) {
      seconds = device.seconds_alone(kernel_cost(*node.action, device, unheard).value_or(OpCost()));
    } else if (node.kind != Node::Kind::kLight && !node.inputs.empty()) {
      seconds += node.bytes() * node.written_share / device.hbm_bandwidth();
    }
    total += seconds * graph.executions(node.region);
  }
  return total;
}

}  // namespace podsim::hlo
