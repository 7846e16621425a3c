#include "models/serving/costs/replica_layout.h"

namespace podsim::serving {

ReplicaLayout::ReplicaLayout(const Placement& placement, int devices)
    : replicas_(placement.axis_size("data")),
      stages_(placement.axis_size("stage")),
      ranks_(placement.axis_size("fsdp") * placement.axis_size("expert")),
      by_rank_(static_cast<std::size_t>(replicas_) * ranks_),
      by_row_(rows()) {
  const auto data = placement.find_axis("data");
  const auto stage = placement.find_axis("stage");
  const auto fsdp = placement.find_axis("fsdp");
  const auto expert = placement.find_axis("expert");
  const int experts = placement.axis_size("expert");
  for (int position = 0; position < devices; ++position) {
    const DeviceId device = placement.device_of(position);
    const auto along = [&](std::optional<int> axis) { return axis ? placement.coordinate(device, *axis) : 0; };
    by_rank_[along(data) * ranks_ + along(fsdp) * experts + along(expert)].push_back(device);
    by_row_[row_of(along(data), along(stage))].push_back(device);
  }
}

}  // namespace podsim::serving
