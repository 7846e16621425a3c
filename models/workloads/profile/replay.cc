#include "models/workloads/profile/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/text.h"
#include "models/program/ops.h"
#include "models/workloads/data_parallel.h"
#include "models/workloads/profile/predict.h"
#include "models/workloads/profile/profiled_groups.h"

namespace podsim {
namespace {

using ReplayOps = google::protobuf::RepeatedPtrField<Op>;

// Whether two chips differ only in what they are called, cost and draw, and in how podsim is calibrated to them.
bool is_same_hardware(const Chip& a, const Chip& b) {
  const auto hardware = [](Chip chip) {
    for (const char* name : {"name", "aliases", "title", "sources", "listed_at", "calibration", "price", "price_1_year",
                             "price_3_years", "power_idle", "power_peak", "tdp", "hbm_capacity"})
      Chip::GetReflection()->ClearField(&chip, Chip::descriptor()->FindFieldByName(name));
    return chip.SerializeAsString();
  };
  return hardware(a) == hardware(b);
}

// The collectives of one slice depend on none of a chip's other figures.
bool has_same_links(const Chip& a, const Chip& b) {
  const auto links = [](FabricSpec spec) {
    spec.clear_dcn_bandwidth();
    spec.clear_dcn_latency();
    spec.clear_pcie_bandwidth();
    return spec.SerializeAsString();
  };
  return links(a.fabric()) == links(b.fabric());
}

class Replayer {
 public:
  Replayer(const ProfiledModule& profiled, const DescribedModule& module, const DeviceModel& recorded,
           const DeviceModel& device, bool simulates_collectives, Warnings& warnings)
      : profiled_(profiled),
        module_(module),
        recorded_(recorded),
        device_(device),
        simulates_(simulates_collectives),
        warnings_(warnings) {}

  void add_step(ReplayOps& ops) {
    const ProfiledStep& step = profiled_.typical;
    double gaps = step.seconds;
    for (const ProfiledStep::Entry& entry : step.entries) gaps -= entry.seconds * static_cast<double>(entry.times);
    if (gaps > 1e-12) {
      Op& op = *ops.Add();
      op.set_name("gaps between ops");
      op.set_delay(gaps);
    }
    for (const ProfiledStep::Entry& entry : step.entries) {
      if (entry.times == 1) {
        add(entry, ops);
        continue;
      }
      Repeat& repeat = *ops.Add()->mutable_repeat();
      repeat.set_times(entry.times);
      add(entry, *repeat.mutable_ops());
    }
  }

 private:
  using Role = DescribedOp::Role;

  Op& append(int index, const Op& action, ReplayOps& ops) const {
    const DescribedOp& described = module_.ops[index];
    const std::string& name = profiled_.ops[index].instruction.name;
    Op& op = *ops.Add() = action;
    op.set_name(name);
    op.set_origin(name);
    if (!described.scope.empty()) op.set_label(fmt::format("{} ({})", described.scope, name));
    if (!described.source.empty()) op.set_source(described.source);
    return op;
  }

  void add(const ProfiledStep::Entry& entry, ReplayOps& ops) {
    const DescribedOp& op = module_.ops[entry.op];
    const DescribedOp& work = op.start ? module_.ops[*op.start] : op;
    if (work.actions.empty()) return append(entry.op, Op(), ops).set_delay(entry.seconds);
    const Op& action = work.actions.front();
    if (action.has_collective()) return add_collective(entry, action, ops);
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
    const double before = kernel_seconds(action, op, recorded_, warnings_);
    return before > 0 ? kernel_seconds(action, op, device_, warnings_) / before : 1;
  }

  // A fusion of several matmuls shares its time as the model does.
  void add_kernels(const ProfiledStep::Entry& entry, ReplayOps& ops) {
    const DescribedOp& op = module_.ops[entry.op];
    double total = 0;
    for (const Op& action : op.actions) total += kernel_seconds(action, op, recorded_, warnings_);
    for (const Op& action : op.actions) {
      const double share = total > 0 ? kernel_seconds(action, op, device_, warnings_) / total
                                     : 1 / static_cast<double>(op.actions.size());
      append(entry.op, action, ops).set_time(entry.seconds * share);
    }
  }

  void add_collective(const ProfiledStep::Entry& entry, const Op& action, ReplayOps& ops) {
    const DescribedOp& op = module_.ops[entry.op];
    if (simulates_ && op.role == Role::kWork) {
      append(entry.op, action, ops);
      return;
    }
    if (simulates_ && !profiled_.typical.is_ordered)
      warnings_.add("a table of hlo_stats lacks the order of its ops, so waits for async collectives keep their times");
    if (simulates_ && op.start && started_.contains(*op.start)) {
      Op& wait = append(entry.op, Op(), ops);
      wait.set_delay(0);
      return wait.add_after(transfer_name(*op.start));
    }
    if (simulates_ && !op.start && profiled_.typical.is_ordered) {
      Op& transfer = append(entry.op, action, ops);
      transfer.set_name(transfer_name(entry.op));
      transfer.set_async(true);
      started_.insert(entry.op);
    }
    append(entry.op, action, ops).set_time(entry.seconds);
  }

  std::string transfer_name(int start) const { return profiled_.ops[start].instruction.name + ":transfer"; }

  const ProfiledModule& profiled_;
  const DescribedModule& module_;
  const DeviceModel& recorded_;
  const DeviceModel& device_;
  bool simulates_;
  Warnings& warnings_;
  std::set<int> started_;
};

}  // namespace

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

ReplayedStep replay_profile(const Profile& profile, const DescribedProfile& described, const ProfileWorkload& workload,
                            const RecordedSystem& recorded, const Pod& pod) {
  const std::size_t index = chosen_module(profile, workload);
  const ProfiledModule& profiled = profile.modules[index];
  const DescribedModule& module = described.modules[index];
  const int devices = pod.fabric.devices();
  int seen = std::max(1, profile.cores / described.cores_per_device);  // A file holds only one host's devices.
  for (const DescribedModule& other : described.modules) seen = std::max(seen, other.devices.value_or(1));
  const int needed = module.devices.value_or(devices % seen == 0 && profile.cores > 0 ? seen : devices);
  if (devices % needed != 0) {
    throw InputError(
        "path", fmt::format("the profiled step is for {} devices, but the system has {}", needed, devices),
        fmt::format("choose a system of {0} devices, or of a multiple of {0} for data parallelism", needed));
  }
  const Replication replication{needed, devices / needed};
  const bool is_larger = devices > std::max(needed, seen);
  const bool is_same_chip = is_same_hardware(recorded.device.chip(), pod.device.chip());
  const bool is_same_network = has_same_links(recorded.device.chip(), pod.device.chip()) && !is_larger &&
                               recorded.has_same_wiring && pod.layout.faults().empty();

  Warnings warnings;
  for (const std::string& warning : described.warnings) {
    if (!is_same_chip || warning.find("no effect") != std::string::npos) warnings.add(warning);
  }
  for (const std::string& warning : profile.warnings) warnings.add(warning);
  if (!is_same_chip) {
    warnings.add(fmt::format("times measured on {} are scaled by the ratio of each op's predictions",
                             recorded.device.chip().name()));
  }
  Program program = program_for_groups(module, devices / pod.fabric.slices());
  if (module.hbm_bytes > 0) *program.add_ops() = ops::allocate("buffers", module.hbm_bytes, Op::OTHER);
  Replayer(profiled, module, is_same_chip ? pod.device : recorded.device, pod.device, !is_same_network, warnings)
      .add_step(*program.mutable_ops());
  for (const std::string& warning : warnings.all()) program.add_assumptions(warning);

  replicate(program, replication);
  if (is_larger) {
    add_gradient_all_reduce(
        program, replication,
        workload.has_gradient_bytes() ? static_cast<double>(workload.gradient_bytes()) : module.gradient_bytes,
        "workload.profile.gradient_bytes");
  }
  if (workload.has_tokens())
    program.mutable_yield()->set_tokens(workload.tokens() *
                                        std::max(1.0, static_cast<double>(devices) / std::max(needed, seen)));
  return {std::move(program), !is_same_chip};
}

}  // namespace podsim
