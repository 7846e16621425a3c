#include "models/workloads/profile/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/quantity.h"
#include "models/pod/run/executor.h"
#include "models/program/ops.h"
#include "models/workloads/data_parallel.h"
#include "models/workloads/profile/profiled_groups.h"

namespace podsim {
namespace {

using Role = DescribedOp::Role;

OpCost cost_on_its_cores(const Op& action, const DescribedOp& op, const DeviceModel& device, Notices& notices) {
  OpCost cost = kernel_cost(action, device, notices).value_or(OpCost());
  cost.mxu_seconds *= 1 + op.idle_cores;
  cost.vpu_seconds *= 1 + op.idle_cores;
  cost.core_seconds *= 1 + op.idle_cores;
  return cost;
}

void drop_missing_devices(google::protobuf::RepeatedPtrField<DeviceGroup>& groups, int devices) {
  for (DeviceGroup& group : groups) {
    auto& members = *group.mutable_devices();
    members.erase(std::remove_if(members.begin(), members.end(), [&](int id) { return id >= devices; }), members.end());
  }
  groups.erase(
      std::remove_if(groups.begin(), groups.end(), [](const DeviceGroup& own) { return own.devices().empty(); }),
      groups.end());
}

// Keeps a collective to the first `devices`. Returns whether any of it is left.
bool keep_among(int devices, Collective& collective) {
  if (collective.has_group_set()) return true;
  auto& pairs = *collective.mutable_pairs();
  if (pairs.empty()) {
    DeviceGroup& all = *collective.add_groups();
    for (int device = 0; device < devices; ++device) all.add_devices(device);
    return true;
  }
  drop_missing_devices(pairs, devices);
  pairs.erase(std::remove_if(pairs.begin(), pairs.end(), [](const DeviceGroup& own) { return own.devices_size() < 2; }),
              pairs.end());
  return !pairs.empty();
}

// Simulates each distinct transfer once.
class TransferTimer {
 public:
  TransferTimer(const DescribedModule& module, const Pod& pod, MeshSpec mesh, Notices& notices)
      : pod_(pod),
        needed_(module.devices.value_or(pod.fabric.devices())),
        groups_(program_for_groups(module, pod.fabric.devices() / pod.fabric.slices())),
        mesh_(std::move(mesh)),
        notices_(notices) {
    if (!mesh_.has_mesh()) mesh_.set_mesh(groups_.mesh());
  }

  double seconds(const Op& action) {
    const auto [known, is_new] = seconds_.try_emplace(action.SerializeAsString());
    if (is_new) known->second = simulate(action);
    return known->second;
  }

 private:
  double simulate(const Op& action) {
    const int devices = pod_.fabric.devices();
    Program program = groups_;
    *program.add_ops() = action;
    if (devices % needed_ == 0) {
      replicate(program, {needed_, devices / needed_});
    } else {
      notices_.warn("other_device_count",
                    fmt::format("the profile is of {} and the system has {}, so collectives are predicted among "
                                "the devices that both have",
                                format_count(needed_, "device"), devices));
      if (action.has_collective() &&
          !keep_among(std::min(devices, needed_), *program.mutable_ops(0)->mutable_collective()))
        return 0;
      for (GroupSet& set : *program.mutable_group_sets()) drop_missing_devices(*set.mutable_groups(), devices);
    }
    if (!placement_) placement_.emplace(pod_.fabric, mesh_, notices_);
    return to_seconds(execute(FoldedPlan(pod_, *placement_, program, RunOptions(), notices_)).time);
  }

  const Pod& pod_;
  int needed_;
  Program groups_;
  MeshSpec mesh_;
  Notices& notices_;
  std::optional<Placement> placement_;
  std::map<std::string, double> seconds_;
};

OpPrediction predict_op(const DescribedOp& op, const DeviceModel& device, TransferTimer& timer, Notices& notices) {
  OpPrediction prediction;
  double longest = 0;
  for (const Op& action : op.actions) {
    if (!is_kernel(action)) {
      prediction.seconds += timer.seconds(action);
      continue;
    }
    const OpCost cost = cost_on_its_cores(action, op, device, notices);
    const double seconds = device.seconds_alone(cost);
    prediction.seconds += seconds;
    prediction.flops += cost.matmul_flops;
    prediction.hbm_bytes += cost.hbm_bytes;
    if (seconds > std::exchange(longest, std::max(longest, seconds))) prediction.cost = cost;
  }
  if (op.role == Role::kStart) std::swap(prediction.seconds, prediction.background_seconds);
  if (op.role == Role::kFusedStart) {
    // The core puts its own shard in place, and does the first round.
    const double share = ops::first_round_share(op.group_size);
    const double shard = static_cast<double>(op.actions.front().collective().size()) / std::max(1, op.group_size);
    prediction.background_seconds = prediction.seconds * (1 - share);
    prediction.seconds =
        prediction.seconds * share + 2 * shard / device.hbm_bandwidth() / device.calibration().hbm_efficiency();
  }
  return prediction;
}

// Walks through the step in predicted time. Transfers of one kind, or on the same groups, queue behind each other.
void predict_waits(const DescribedModule& module, const ProfiledStep& step, std::vector<OpPrediction>& predictions) {
  std::map<std::pair<Op::ActionCase, std::string>, double> queues;
  std::vector<double> ends(module.ops.size());
  std::vector<double> waits(module.ops.size());
  std::vector<double> counts(module.ops.size());
  double now = 0;
  for (const ProfiledStep::Entry& entry : step.entries) {
    const DescribedOp& op = module.ops[entry.op];
    const OpPrediction& prediction = predictions[entry.op];
    now += prediction.seconds;
    if (prediction.background_seconds > 0) {
      double& free_at = queues[{op.actions.front().action_case(), op.actions.front().collective().group_set()}];
      ends[entry.op] = free_at = std::max(now, free_at) + prediction.background_seconds;
    } else if (op.start) {
      ++counts[entry.op];
      waits[entry.op] += std::max(0.0, ends[*op.start] - now);
      now = std::max(now, ends[*op.start]);
    }
  }
  for (std::size_t index = 0; index < waits.size(); ++index) {
    if (counts[index] > 0) predictions[index].seconds = waits[index] / counts[index];
  }
}

}  // namespace

double kernel_seconds(const Op& action, const DescribedOp& op, const DeviceModel& device, Notices& notices) {
  return device.seconds_alone(cost_on_its_cores(action, op, device, notices));
}

std::vector<OpPrediction> predict_ops(const DescribedModule& module, const ProfiledStep& step, const Pod& pod,
                                      const MeshSpec& mesh, Notices& notices) {
  TransferTimer timer(module, pod, mesh, notices);
  std::vector<OpPrediction> predictions;
  predictions.reserve(module.ops.size());
  for (const DescribedOp& op : module.ops) predictions.push_back(predict_op(op, pod.device, timer, notices));
  if (step.is_ordered) {
    predict_waits(module, step, predictions);
  } else if (std::ranges::any_of(module.ops, [](const DescribedOp& op) { return op.start.has_value(); })) {
    notices.warn("unordered_ops",
                 "a table of hlo_stats lacks the order of its ops, so all async work is predicted to be hidden");
  }
  return predictions;
}

}  // namespace podsim
