#include "models/serving/costs/replica_layout.h"
#include "models/workloads/transformer/resolve_step.h"

namespace podsim::serving {

ReplicaLayout::ReplicaLayout(const Placement& placement, int devices, const ModelChoice& choice)
    : replicas_(placement.axis_size("data")), stages_(placement.axis_size("stage")), by_row_(rows()) {
  TransformerWorkload work;
  *work.mutable_choice() = choice;
  work.set_phase(TransformerWorkload::DECODE);
  const autodiff::Mesh mesh = mesh_of(work, placement, {});
  const autodiff::Group ranks = mesh.group(mesh.axes_of(axes::kBatch) & ~mesh.in_role("data"));
  std::vector<int> rank_axes;
  for (int axis = 0; axis < std::ssize(placement.axes()); ++axis) {
    if (std::ranges::count(ranks.axes, placement.axes()[axis].name) == 0) continue;
    rank_axes.push_back(axis);
    ranks_ *= placement.axes()[axis].size();
  }
  by_rank_.resize(static_cast<std::size_t>(replicas_) * ranks_);
  const auto data = placement.find_axis("data");
  const auto stage = placement.find_axis("stage");
  for (int position = 0; position < devices; ++position) {
    const DeviceId device = placement.device_of(position);
    const auto along = [&](std::optional<int> axis) { return axis ? placement.coordinate(device, *axis) : 0; };
    int rank = along(data);
    for (const int axis : rank_axes) rank = rank * placement.axes()[axis].size() + along(axis);
    by_rank_[rank].push_back(device);
    by_row_[row_of(along(data), along(stage))].push_back(device);
  }
}

}  // namespace podsim::serving
