#include "models/workloads/profile/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "models/program/ops.h"
#include "models/workloads/profile/anchor.h"
#include "models/workloads/profile/predict.h"
#include "models/workloads/profile/profiled_groups.h"

namespace podsim {
namespace {

constexpr double kNegligibleSeconds = 1e-11;

// A table of statistics has no order. Its backward pass goes last, so that gradients can be summed beside it.
std::vector<ProfiledStep::Entry> entries_in_order(const ProfiledStep& step, const DescribedModule& module) {
  std::vector<ProfiledStep::Entry> entries = step.entries;
  if (!step.is_ordered) {
    std::stable_partition(entries.begin(), entries.end(), [&](const ProfiledStep::Entry& entry) {
      return !is_in_backward_pass(module.ops[entry.op].scope);
    });
  }
  return entries;
}

class Replayer {
 public:
  Replayer(const ProfiledModule& profiled, const DescribedModule& module, const DeviceModel& recorded,
           const DeviceModel& device, Notices& notices)
      : profiled_(profiled),
        module_(module),
        recorded_(recorded),
        device_(device),
        notices_(notices),
        entries_(entries_in_order(profiled.typical, module)),
        collective_at_(entries_.size()) {
    find_collectives();
  }

  const std::vector<MeasuredCollective>& collectives() const { return collectives_; }

  // There is an anchor for each of collectives().
  void add_step(const std::vector<Anchor>& anchors, Ops& ops) {
    double gaps = profiled_.typical.seconds;
    for (const ProfiledStep::Entry& entry : entries_) gaps -= entry.seconds * static_cast<double>(entry.times);
    if (gaps > kNegligibleSeconds) {
      Op& op = *ops.Add();
      op.set_name("gaps between ops");
      op.set_delay(gaps);
    }
    for (std::size_t place = 0; place < entries_.size(); ++place) {
      const ProfiledStep::Entry& entry = entries_[place];
      Ops* list = &ops;
      if (entry.times != 1) {
        Repeat& repeat = *ops.Add()->mutable_repeat();
        repeat.set_times(entry.times);
        list = repeat.mutable_ops();
      }
      if (const auto index = collective_at_[place]) {
        add_collective(entry, *collectives_[*index].action, anchors[*index], *list);
      } else {
        add(entry, *list);
      }
    }
  }

 private:
  using Role = DescribedOp::Role;

  // Whether the core waits through all of the collective here. Without the order of ops, the part of an async one that
  // the core waited for stands for the whole.
  bool blocks(const DescribedOp& op) const {
    if (op.role == Role::kWork || profiled_.typical.is_ordered) return op.role == Role::kWork;
    return op.role == Role::kFusedStart || (op.start && module_.ops[*op.start].role == Role::kStart);
  }

  void find_collectives() {
    std::map<int, std::size_t> under_way;  // By the op that started it.
    std::vector<std::size_t> never_awaited;
    double now = 0;
    for (std::size_t place = 0; place < entries_.size(); ++place) {
      const ProfiledStep::Entry& entry = entries_[place];
      const double start = std::exchange(now, now + entry.seconds);
      const DescribedOp& op = module_.ops[entry.op];
      const std::vector<Op>& actions = module_.ops[op.start.value_or(entry.op)].actions;
      if (actions.empty() || !actions.front().has_collective()) continue;
      if (blocks(op) || (profiled_.typical.is_ordered && !op.start)) {
        collective_at_[place] = collectives_.size();
        if (!blocks(op)) {
          if (const auto earlier = under_way.extract(entry.op)) never_awaited.push_back(earlier.mapped());
          under_way[entry.op] = collectives_.size();
        }
        collectives_.push_back({&actions.front(), start, start, now});
      } else if (const auto begun = op.start ? under_way.extract(*op.start) : decltype(under_way)::node_type()) {
        collective_at_[place] = begun.mapped();
        collectives_[begun.mapped()].awaited_from = start;
        collectives_[begun.mapped()].end = now;
      }
    }
    for (const auto& [op, index] : under_way) never_awaited.push_back(index);
    for (const std::size_t index : never_awaited) collectives_[index].awaited_from = collectives_[index].end = now;
  }

  Op& append(int index, const Op& action, Ops& ops) const {
    const DescribedOp& described = module_.ops[index];
    const std::string& name = profiled_.ops[index].instruction.name;
    Op& op = *ops.Add() = action;
    op.set_name(name);
    op.set_origin(name);
    if (!described.scope.empty()) op.set_label(fmt::format("{} ({})", described.scope, name));
    if (!described.source.empty()) op.set_source(described.source);
    return op;
  }

  void add(const ProfiledStep::Entry& entry, Ops& ops) {
    const DescribedOp& op = module_.ops[entry.op];
    const DescribedOp& work = op.start ? module_.ops[*op.start] : op;
    if (work.actions.empty()) return append(entry.op, Op(), ops).set_delay(entry.seconds);
    const Op& action = work.actions.front();
    if (action.has_collective()) return append(entry.op, action, ops).set_time(entry.seconds);
    if (!is_kernel(action)) {
      const double ratio = recorded_.chip().fabric().pcie_bandwidth() / device_.chip().fabric().pcie_bandwidth();
      return append(entry.op, action, ops).set_time(entry.seconds * ratio);
    }
    if (op.role == Role::kWork) return add_kernels(entry, ops);
    if (op.role != Role::kDone) return append(entry.op, Op(), ops).set_delay(entry.seconds);

    // The core waits for a copy, which keeps HBM busy meanwhile.
    Op& wait = append(entry.op, Op(), ops);
    wait.mutable_compute()->set_bytes(std::max<std::int64_t>(1, action.compute().bytes()));
    wait.set_time(entry.seconds * ratio(action, work));
  }

  double ratio(const Op& action, const DescribedOp& op) {
    const double before = kernel_seconds(action, op, recorded_, notices_);
    return before > 0 ? kernel_seconds(action, op, device_, notices_) / before : 1;
  }

  // A fusion of several matmuls shares its time as the model does.
  void add_kernels(const ProfiledStep::Entry& entry, Ops& ops) {
    const DescribedOp& op = module_.ops[entry.op];
    double total = 0;
    for (const Op& action : op.actions) total += kernel_seconds(action, op, recorded_, notices_);
    for (const Op& action : op.actions) {
      const double share = total > 0 ? kernel_seconds(action, op, device_, notices_) / total
                                     : 1 / static_cast<double>(op.actions.size());
      append(entry.op, action, ops).set_time(entry.seconds * share);
    }
  }

  void add_collective(const ProfiledStep::Entry& entry, const Op& action, const Anchor& anchor, Ops& ops) const {
    const DescribedOp& op = module_.ops[entry.op];
    Op& first = append(entry.op, action, ops);
    if (!blocks(op) && op.start) {
      first.set_time(anchor.fixed_seconds);
      return first.add_after(transfer_name(*op.start));
    }
    if (anchor.time_scale != 1) first.set_time_scale(anchor.time_scale);
    if (!blocks(op)) {
      first.set_name(transfer_name(entry.op));
      first.set_async(true);
    }
    const double seconds = blocks(op) ? anchor.fixed_seconds : entry.seconds;
    if (seconds > kNegligibleSeconds) append(entry.op, action, ops).set_time(seconds);
  }

  std::string transfer_name(int start) const { return profiled_.ops[start].instruction.name + ":transfer"; }

  const ProfiledModule& profiled_;
  const DescribedModule& module_;
  const DeviceModel& recorded_;
  const DeviceModel& device_;
  Notices& notices_;
  std::vector<ProfiledStep::Entry> entries_;
  std::vector<MeasuredCollective> collectives_;
  std::vector<std::optional<std::size_t>> collective_at_;  // The one that each entry starts or waits for.
};

// How many devices the step was compiled for.
int devices_of_step(const DescribedModule& module, const Pod& recorded, const Pod& pod) {
  const int devices = pod.fabric.devices();
  const int needed =
      module.devices.value_or(devices % recorded.fabric.devices() == 0 ? recorded.fabric.devices() : devices);
  if (devices % needed == 0) return needed;
  throw InputError("path", fmt::format("the profiled step is for {} devices, but the system has {}", needed, devices),
                   fmt::format("choose a system of {0} devices, or of a multiple of {0} for data parallelism", needed));
}

std::vector<Anchor> anchors_on(const RecordedSystem& recorded, const DescribedModule& module, int devices,
                               const std::vector<MeasuredCollective>& collectives) {
  const Program groups = program_for_groups(module, recorded.pod.fabric.devices_per_slice());
  MeshSpec mesh = recorded.mesh.value_or(MeshSpec());
  if (!mesh.has_mesh()) mesh.set_mesh(groups.mesh());
  try {
    return anchor_collectives(collectives, groups, devices, recorded.pod, mesh);
  } catch (const InputError& error) {
    throw InputError("path", fmt::format("the profile's collectives cannot be simulated: {}", error.what()),
                     error.hint());
  }
}

}  // namespace

std::optional<int> devices_shown(const Profile& profile, const DescribedProfile& described) {
  std::optional<int> shown;
  if (profile.cores > 0) shown = std::max(1, profile.cores / described.cores_per_device);
  for (const DescribedModule& module : described.modules) shown = std::max(shown, module.devices);
  return shown;
}

std::size_t chosen_module(const Profile& profile, const ProfileWorkload& workload) {
  if (!workload.has_module()) return 0;
  std::vector<std::string> names;
  for (const ProfiledModule& module : profile.modules) {
    const std::string& name = module.name;
    if (name == workload.module() || name.starts_with(workload.module() + "(") ||
        name.ends_with("(" + workload.module() + ")"))
      return names.size();
    names.push_back(printable(name.substr(0, name.starts_with("program(") ? name.size() : name.rfind('('))));
  }
  throw InputError("module", fmt::format("the profile has no module {}", in_quotes(workload.module())),
                   suggest(workload.module(), names));
}

ShardedStep replay_profile(const Profile& profile, const DescribedProfile& described, const ProfileWorkload& workload,
                           const RecordedSystem& recorded, const Pod& pod, Notices& notices) {
  const std::size_t index = chosen_module(profile, workload);
  const ProfiledModule& profiled = profile.modules[index];
  const DescribedModule& module = described.modules[index];
  const int devices = pod.fabric.devices();
  const int needed = devices_of_step(module, recorded.pod, pod);
  const Replication replication{needed, devices / needed};
  const int recorded_devices = std::max(needed, recorded.pod.fabric.devices());
  const bool is_same_chip = is_same_hardware(recorded.pod.device.chip(), pod.device.chip());
  const bool is_unchanged = is_same_chip && recorded.pod.layout.SerializeAsString() == pod.layout.SerializeAsString();

  // On the chip that recorded it, no assumption about an op's cost bears on the replay.
  for (const Notices::Notice& notice : described.notices.all()) {
    if (!is_same_chip || notice.code == kNoEffect) notices.add(notice);
  }
  notices.add(profile.notices);
  if (!is_same_chip) {
    notices.warn("scaled_times", fmt::format("times measured on {} are scaled by the ratio of each op's predictions",
                                             recorded.pod.device.chip().name()));
  }
  notices.no_effect(pod.device.ideal(), "system.ideal",
                    "on measured times; it only chooses the model that scales them to another system");
  Replayer replayer(profiled, module, is_same_chip ? pod.device : recorded.pod.device, pod.device, notices);
  if (!is_unchanged && !profiled.typical.is_ordered && std::ranges::any_of(module.ops, [](const DescribedOp& op) {
        return op.group_size > 0 && op.role != DescribedOp::Role::kWork;
      })) {
    notices.warn(
        "unordered_ops",
        "a table of hlo_stats lacks the order of its ops, so the hidden part of each async collective is taken to stay "
        "hidden");
  }
  Program program = program_for_groups(module, pod.fabric.devices_per_slice());
  if (module.hbm_bytes > 0) *program.add_ops() = ops::allocate("buffers", module.hbm_bytes, Op::OTHER);
  replayer.add_step(anchors_on(recorded, module, needed, replayer.collectives()), *program.mutable_ops());

  replicate(program, replication);
  if (devices > recorded_devices) {
    const double bytes =
        workload.has_gradient_bytes() ? static_cast<double>(workload.gradient_bytes()) : module.gradient_bytes;
    add_gradient_all_reduce(program, replication, {bytes, "workload.profile.gradient_bytes"}, pod.device,
                            pod.fabric.slices() > 1 ? pod.stack.overlap_dcn() : !pod.xla.blocks(Collective::ALL_REDUCE),
                            notices);
  }
  if (workload.has_tokens())
    program.mutable_yield()->set_tokens(workload.tokens() *
                                        std::max(1.0, static_cast<double>(devices) / recorded_devices));
  return {std::move(program), needed};
}

}  // namespace podsim
