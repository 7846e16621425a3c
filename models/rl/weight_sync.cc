// One copy of the weights goes from the trainer's devices to the sampler's, spread over all of both. An all-to-all
// within each replica then brings each piece to the device of its shard, and the replicas gather their pieces.
#include "models/rl/weight_sync.h"

#include <algorithm>

#include "models/program/ops.h"
#include "models/workloads/transformer/lower_transformer.h"

namespace podsim::rl {
namespace {

// One side's ranks in the system, sorted by device id, so that corresponding devices of two equal sides are paired.
std::vector<int> ranks_of(const Placement& side, const Placement& system) {
  std::vector<DeviceId> devices(side.devices());
  for (int rank = 0; rank < side.devices(); ++rank) devices[rank] = side.device_of(rank);
  std::ranges::sort(devices);
  std::vector<int> ranks;
  ranks.reserve(devices.size());
  for (const DeviceId device : devices) ranks.push_back(system.rank_of(device));
  return ranks;
}

// Each device of the larger side has one message. In a round, each of the smaller side has at most one.
void add_handover(const WeightSync& sync, const std::vector<int>& from, const std::vector<int>& to, Program& program) {
  const auto [fewer, more] = std::minmax({from.size(), to.size()});
  for (std::size_t first = 0; first < more; first += fewer) {
    Op& round = *program.add_ops() =
        ops::collective("weight transfer", Collective::PERMUTE, sync.bytes / static_cast<double>(more), {});
    for (std::size_t i = first; i < std::min(more, first + fewer); ++i) {
      DeviceGroup& pair = *round.mutable_collective()->add_pairs();
      pair.add_devices(from[i % from.size()]);
      pair.add_devices(to[i % to.size()]);
    }
  }
}

void add_among_samplers(const WeightSync& sync, bool across_replicas, Op op, Program& program) {
  const Placement& sampler = sync.sampler;
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(sampler.axes()); ++axis) {
    if (sampler.axes()[axis].size() > 1 && (sampler.axes()[axis].name == "data") == across_replicas)
      axes.push_back(axis);
  }
  if (axes.empty()) return;
  for (const std::vector<DeviceId>& members : sampler.groups(axes, sync.slices)) {
    DeviceGroup& group = *op.mutable_collective()->add_groups();
    for (const DeviceId device : members) group.add_devices(sync.system.rank_of(device));
  }
  *program.add_ops() = std::move(op);
}

}  // namespace

double conversion_seconds(const Architecture& model, const ModelChoice& choice, const Server& server) {
  return server.has_weight_sync_bandwidth() ? 2 * count_parameters(model, choice) / server.weight_sync_bandwidth() : 0;
}

Program sync_program(const WeightSync& sync) {
  Program program;
  const std::vector<int> from = ranks_of(sync.trainer, sync.system);
  const std::vector<int> to = ranks_of(sync.sampler, sync.system);
  if (sync.bytes_on_device > sync.spare_bytes) {
    Op& copy = *program.add_ops() = ops::allocate("second copy of the weights, during the sync",
                                                  sync.bytes_on_device - sync.spare_bytes, Op::WEIGHTS);
    copy.mutable_devices()->Assign(to.begin(), to.end());
  }
  // The stack converts each array while the last one travels, so the slower of the two sets the time.
  Program traffic;
  if (from != to) add_handover(sync, from, to, traffic);
  const double replicas = sync.sampler.axis_size("data");
  add_among_samplers(sync, false,
                     ops::collective("weight reshard", Collective::ALL_TO_ALL, sync.bytes_on_device / replicas, {}),
                     traffic);
  add_among_samplers(sync, true, ops::collective("weight gather", Collective::ALL_GATHER, sync.bytes_on_device, {}),
                     traffic);
  *program.add_ops() = ops::async(ops::repeat(1, {traffic.ops().begin(), traffic.ops().end()}));
  if (sync.conversion_s > 0) {
    Op& convert = *program.add_ops();
    convert.set_name("convert weights");
    convert.set_delay(sync.conversion_s);
  }
  // The next step needs every chip.
  (*program.add_ops() = ops::collective("end of sync", Collective::ALL_REDUCE, 4, {})).set_fence(true);
  return program;
}

}  // namespace podsim::rl
