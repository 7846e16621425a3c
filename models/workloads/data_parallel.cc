#include "models/workloads/data_parallel.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/quantity.h"
#include "models/kernels/kernel_cost.h"
#include "models/program/ops.h"

namespace podsim {
namespace {

constexpr const char* kOwnReplica = "replica";
constexpr const char* kAcrossReplicas = "across replicas";
constexpr const char* kGradientSum = "gradient all-reduce";

// Smaller gradients are combined, since each all-reduce pays its latency.
constexpr double kSmallestBucket = 30 << 20;
constexpr double kMostBuckets = 256;

void repeat_groups(google::protobuf::RepeatedPtrField<DeviceGroup>& groups, const Replication& replication) {
  const int own = groups.size();
  for (int replica = 1; replica < replication.replicas; ++replica) {
    for (int index = 0; index < own; ++index) {
      DeviceGroup& copy = *groups.Add();
      for (const int device : groups[index].devices()) copy.add_devices(device + replica * replication.devices);
    }
  }
}

// Confines each collective over all devices to its own replica. Returns whether there was any.
bool replicate_ops(Ops& ops, const Replication& replication) {
  bool is_any_of_all = false;
  for (Op& op : ops) {
    if (op.has_repeat()) is_any_of_all |= replicate_ops(*op.mutable_repeat()->mutable_ops(), replication);
    if (!op.has_collective()) continue;
    Collective& collective = *op.mutable_collective();
    repeat_groups(*collective.mutable_pairs(), replication);
    if (collective.has_group_set() || !collective.pairs().empty()) continue;
    collective.set_group_set(kOwnReplica);
    is_any_of_all = true;
  }
  return is_any_of_all;
}

Op sum_across_replicas(double bytes) {
  Op op = ops::collective(kGradientSum, Collective::ALL_REDUCE, bytes, {});
  op.mutable_collective()->set_group_set(kAcrossReplicas);
  return op;
}

double backward_seconds(const Op& op, const DeviceModel& device) {
  double seconds = 0;
  for (const Op& inner : op.repeat().ops())
    seconds += static_cast<double>(op.repeat().times()) * backward_seconds(inner, device);
  if (!is_kernel(op) || !is_in_backward_pass(op.label())) return seconds;
  Notices unheard;
  return device.seconds_alone(kernel_cost(op, device, unheard).value_or(OpCost()));
}

// Puts an async all-reduce after each bucket's worth of the backward pass. Each follows the one before.
class BucketSums {
 public:
  BucketSums(double bytes, double seconds, const DeviceModel& device)
      : bucket_(std::max(kSmallestBucket, bytes / kMostBuckets)), bytes_per_second_(bytes / seconds), device_(device) {}

  // The ops up to `end` hold all of the list's backward pass.
  void insert(Ops& ops, int end, bool in_loop) {
    Ops before;
    before.Swap(&ops);
    double pending = 0;
    for (int i = 0; i < before.size(); ++i) {
      const double bytes = backward_seconds(before[i], device_) * bytes_per_second_;
      Op& op = *ops.Add() = std::move(before[i]);
      if (op.has_repeat() && bytes >= bucket_ * static_cast<double>(std::max<std::int64_t>(1, op.repeat().times()))) {
        insert(*op.mutable_repeat()->mutable_ops(), op.repeat().ops_size(), true);
      } else {
        pending += bytes;
      }
      if (pending >= bucket_ || (i + 1 == end && pending > 0)) {
        Op& sum = *ops.Add() = sum_across_replicas(std::exchange(pending, 0));
        sum.set_async(true);
        if (std::exchange(has_begun_, true) || in_loop) sum.add_after(kGradientSum);
      }
      if (i + 1 == end && !in_loop) (*ops.Add() = ops::wait_for({kGradientSum})).set_label("wait for the gradients");
    }
  }

 private:
  double bucket_;
  double bytes_per_second_;
  const DeviceModel& device_;
  bool has_begun_ = false;
};

// Returns false if no op is known to be of the backward pass.
bool sum_during_backward_pass(Ops& ops, double bytes, const DeviceModel& device) {
  double seconds = 0;
  int end = 0;
  for (int i = 0; i < ops.size(); ++i) {
    const double own = backward_seconds(ops[i], device);
    seconds += own;
    if (own > 0) end = i + 1;
  }
  if (seconds > 0) BucketSums(bytes, seconds, device).insert(ops, end, false);
  return seconds > 0;
}

}  // namespace

bool is_in_backward_pass(std::string_view scope) { return scope.find("transpose(") != std::string_view::npos; }

void replicate(Program& program, const Replication& replication) {
  if (replication.replicas == 1) return;
  if (replicate_ops(*program.mutable_ops(), replication)) {
    GroupSet& set = *program.add_group_sets();
    set.set_name(kOwnReplica);
    DeviceGroup& all = *set.add_groups();
    for (int device = 0; device < replication.devices; ++device) all.add_devices(device);
  }
  for (GroupSet& set : *program.mutable_group_sets()) repeat_groups(*set.mutable_groups(), replication);
}

void add_gradient_all_reduce(Program& program, const Replication& replication, const Gradients& gradients,
                             const DeviceModel& device, bool may_overlap, Notices& notices) {
  const std::string copies =
      fmt::format("the step is for {}, and runs as {} data-parallel replicas",
                  format_count(replication.devices, "device"), format_count(replication.replicas));
  if (gradients.bytes <= 0) {
    return notices.warn(
        "no_gradient_sum",
        fmt::format("{}, which exchange no gradients; to add their all-reduce, give {}", copies, gradients.field));
  }
  GroupSet& set = *program.add_group_sets();
  set.set_name(kAcrossReplicas);
  for (int rank = 0; rank < replication.devices; ++rank) {
    DeviceGroup& group = *set.add_groups();
    for (int replica = 0; replica < replication.replicas; ++replica)
      group.add_devices(rank + replica * replication.devices);
  }
  const bool overlaps = may_overlap && sum_during_backward_pass(*program.mutable_ops(), gradients.bytes, device);
  if (!overlaps) (*program.add_ops() = sum_across_replicas(gradients.bytes)).set_fence(true);
  notices.warn(
      "added_gradient_sum",
      fmt::format("{}; an all-reduce of {} of gradients on each device is added {}; to change that size, give {}",
                  copies, format_bytes(gradients.bytes),
                  overlaps      ? "beside the backward pass"
                  : may_overlap ? "at its end, since no op is marked as of the backward pass"
                                : "at its end, since the stack does not overlap it",
                  gradients.field));
}

}  // namespace podsim
