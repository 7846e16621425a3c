#include "models/workloads/profile/describe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_map>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/compiler/compile.h"
#include "models/kernels/kernel_cost.h"
#include "models/program/ops.h"
#include "models/workloads/data_parallel.h"
#include "models/workloads/hlo/costs/notice_codes.h"
#include "models/workloads/hlo/costs/tiling.h"
#include "models/workloads/hlo/graph/graph_builder.h"
#include "models/workloads/hlo/module/async_ops.h"
#include "models/workloads/hlo/module/module_proto.h"
#include "models/workloads/hlo/module/training_state.h"
#include "models/workloads/profile/bodiless_fusion.h"
#include "models/workloads/profile/profiled_groups.h"

namespace podsim {
namespace {

using Role = DescribedOp::Role;
using OpsByOrigin = std::unordered_map<std::string, std::vector<Op>>;

constexpr double kLargestCount = 0x1p60;

std::optional<LoneInstruction> read_instruction(const ProfiledInstruction& profiled) {
  try {
    return LoneInstruction(profiled.text);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

double bytes_of(const std::vector<const hlo::ValueShape*>& arrays, double hlo::ValueShape::*size) {
  double total = 0;
  for (const hlo::ValueShape* array : arrays) total += array->*size;
  return total;
}

double all_bytes(const LoneInstruction& lone, double hlo::ValueShape::*size) {
  return bytes_of(lone.operands(), size) + bytes_of(lone.results(), size);
}

double narrowness_of(const LoneInstruction& lone) {
  double in_registers = 0;
  for (const auto& arrays : {lone.operands(), lone.results()}) {
    for (const hlo::ValueShape* array : arrays) in_registers += array->bytes * hlo::register_spread(*array);
  }
  return in_registers / std::max(1.0, all_bytes(lone, &hlo::ValueShape::padded_bytes));
}

// Where two cores are one device, the compiler counts for each core, so an op seems to access half of its arrays.
int cores_per_device(const Profile& profile) {
  constexpr std::size_t kSample = 500;
  const std::vector<ProfiledOp>& ops = profile.modules.front().ops;
  int halves = 0;
  int wholes = 0;
  for (const ProfiledOp& op : std::span(ops).first(std::min(ops.size(), kSample))) {
    const auto lone = read_instruction(op.instruction);
    if (!lone || (lone->instruction().opcode != "fusion" && lone->instruction().opcode != "copy")) continue;
    const double share = op.instruction.bytes_accessed / all_bytes(*lone, &hlo::ValueShape::bytes);
    halves += std::abs(share - 0.5) < 0.01 ? 1 : 0;
    wholes += std::abs(share - 1) < 0.01 ? 1 : 0;
  }
  return halves > wholes ? 2 : 1;
}

// An instruction that is inlined in several places keeps the ops of its first.
void collect_by_origin(const Ops& ops, OpsByOrigin& found) {
  std::string open;
  for (const Op& op : ops) {
    if (op.has_repeat()) collect_by_origin(op.repeat().ops(), found);
    if (!is_kernel(op) && !op.has_to_host() && !op.has_from_host()) continue;
    if (op.origin() != open && found.contains(op.origin())) continue;
    found[open = op.origin()].push_back(op);
  }
}

class Describer {
 public:
  Describer(const ProfiledModule& profiled, const ProfileWorkload& workload, const DeviceModel& device, int cores,
            Notices& notices)
      : profiled_(profiled), workload_(workload), device_(device), cores_(cores), notices_(notices) {}

  DescribedModule run() {
    if (!profiled_.proto.empty()) read_module();
    check_devices(described_.devices.value_or(0));
    for (const ProfiledOp& op : profiled_.ops) {
      described_.ops.push_back(describe(op.instruction));
      const auto collective = collectives_.find(static_cast<int>(described_.ops.size()) - 1);
      if (collective != collectives_.end()) check_devices(collective->second.least_devices());
    }
    match_dones();
    address_collectives(collectives_, described_, notices_);
    if (!module_) described_.gradient_bytes = summed_gradients();
    if (!unread_.empty()) {
      notices_.warn("unreadable_ops",
                    fmt::format("{} ops of {}, such as {}, have no HLO text that can be read, and are costed by the "
                                "compiler's counts alone",
                                unread_.size(), in_quotes(profiled_.name), in_quotes(unread_.front())));
    }
    return std::move(described_);
  }

 private:
  void check_devices(int devices) const {
    if (devices <= kMostProfiledDevices) return;
    throw InputError("path",
                     fmt::format("module {} of the profile is for {}, past the limit of {}", in_quotes(profiled_.name),
                                 format_count(devices, "device"), format_count(kMostProfiledDevices)),
                     "if it ran on fewer, the file is damaged: copy it again, or record the profile again");
  }

  OpsByOrigin lower(const hlo::Module& module) {
    Notices told;
    OpsByOrigin found;
    HloWorkload choices;
    if (workload_.has_causal()) choices.set_causal(workload_.causal());
    collect_by_origin(compiler::compile(hlo::build_graph(module, choices, told), device_).ops(), found);
    // Of what a module leaves open, the profile has measured the trip counts and branches, and gives its own lengths.
    constexpr std::array kSettled = {hlo::kAssumedTripCount, hlo::kAssumedBranch,    hlo::kAssumedLiveRows,
                                     hlo::kAssumedLengths,   hlo::kCostedByEstimate, hlo::kCostedByBytes};
    for (const Notices::Notice& notice : told.all()) {
      if (std::ranges::count(kSettled, notice.code) == 0) notices_.add(notice);
    }
    return found;
  }

  void read_module() {
    try {
      const auto proto = hlo::parse_hlo_proto(profiled_.proto);
      if (!proto) throw InputError("", "it is no HloProto", "");
      described_.hbm_bytes = hlo::hbm_buffer_bytes(*proto);
      module_ = hlo::build_module(*proto, profiled_.name);
      described_.devices = hlo::stated_devices(*module_);
      described_.gradient_bytes = hlo::gradient_bytes(*module_);
      // Scheduling it would take the device's rates, on which a description must not depend.
      if (!module_->is_compiled()) throw InputError("", "it has no schedule", "");
      from_module_ = lower(*module_);
    } catch (const InputError& error) {
      notices_.warn("unreadable_module",
                    fmt::format("module {} cannot be read, so each op is costed from its own text: {}",
                                in_quotes(profiled_.name), error.what()));
    }
  }

  DescribedOp describe(const ProfiledInstruction& profiled) {
    DescribedOp op{.scope = profiled.scope, .source = profiled.source};
    while (op.scope.ends_with(':')) op.scope.pop_back();
    if (profiled.name.find("in_megacore_fusion") != std::string::npos) op.idle_cores = cores_ - 1;
    const auto counted = [&](double count) { return std::clamp(count * (cores_ - op.idle_cores), 0.0, kLargestCount); };
    const StaticCounts counts{counted(profiled.flops), counted(profiled.bytes_accessed)};
    try {
      describe_text(profiled, LoneInstruction(profiled.text), counts, op);
    } catch (const InputError&) {
      unread_.push_back(profiled.name);
      op.actions = {by_counts(counts, profiled.category.starts_with("convolution"))};
    }
    for (Op& action : op.actions) {
      if (op.scope.empty() && action.has_label()) op.scope = action.label().substr(0, action.label().rfind(" ("));
      if (op.source.empty()) op.source = action.source();
      action.clear_name();
      action.clear_label();
      action.clear_source();
      action.clear_origin();
      action.clear_after();
      action.clear_async();
      give_lengths(action, op);
    }
    return op;
  }

  void describe_text(const ProfiledInstruction& profiled, const LoneInstruction& lone, const StaticCounts& counts,
                     DescribedOp& op) {
    const hlo::Instruction& instruction = lone.instruction();
    const int index = static_cast<int>(described_.ops.size());
    op.role = role_of(profiled, instruction);
    if (op.role == Role::kDone && !instruction.operands.empty())
      first_operands_[index] = lone.computation().instructions[instruction.operands.front()].name;
    if (op.role == Role::kDone || op.role == Role::kControl) return;
    op.padding = std::max(
        1.0, all_bytes(lone, &hlo::ValueShape::padded_bytes) / std::max(1.0, all_bytes(lone, &hlo::ValueShape::bytes)));
    op.narrowness = narrowness_of(lone);
    if (auto collective = collective_of(profiled, lone, module_ ? &*module_ : nullptr)) {
      collectives_[index] = std::move(*collective);
    } else if (const auto lowered = from_module_.find(profiled.name); lowered != from_module_.end()) {
      op.actions = lowered->second;
    } else if (instruction.opcode == "fusion") {
      op.actions = {bodiless_fusion(lone, profiled.category, counts)};
    } else if (!instruction.attributes["calls"].empty() || instruction.opcode == "call-start") {
      op.actions = {async_call(instruction)};
    } else {
      op.actions = lower(lone.module())[std::string(instruction.name)];
    }
    if (instruction.target() == "tpu_custom_call") check_kernel(profiled, counts, op);
  }

  static Role role_of(const ProfiledInstruction& profiled, const hlo::Instruction& instruction) {
    const std::string_view opcode = instruction.opcode;
    if (opcode == "while" || opcode == "conditional" || opcode == "call" || opcode.ends_with("-update") ||
        profiled.category == "megacore fusion")
      return Role::kControl;
    if (opcode.ends_with("-done") || instruction.name.starts_with("async-collective-done")) return Role::kDone;
    if (instruction.name.starts_with("async-collective-start")) return Role::kFusedStart;
    return opcode.ends_with("-start") ? Role::kStart : Role::kWork;
  }

  // An async call that is not a collective copies a slice.
  static Op async_call(const hlo::Instruction& start) {
    Op op;
    op.mutable_compute()->set_bytes(ops::whole(hlo::result_of_start(start).padded_bytes));
    op.mutable_compute()->set_background(true);
    return op;
  }

  static Op by_counts(const StaticCounts& counts, bool is_matmul) {
    Op op;
    Compute& compute = *op.mutable_compute();
    compute.set_bytes(ops::whole(counts.bytes));
    is_matmul ? compute.set_flops(counts.flops) : compute.set_vector_ops(counts.flops);
    return op;
  }

  // The counts of a Pallas kernel are its author's estimate, which the text of an instruction lacks.
  void check_kernel(const ProfiledInstruction& profiled, const StaticCounts& counts, DescribedOp& op) {
    if (op.actions.size() != 1 || !op.actions[0].has_compute() || op.actions[0].compute().flops() > 0) return;
    if (counts.flops > 0 || counts.bytes > 0) {
      op.actions = {by_counts(counts, true)};
      return;
    }
    const std::string family = profiled.name.substr(0, profiled.name.rfind('.'));
    notices_.warn(hlo::kCostedByBytes,
                  fmt::format("kernel {} is unknown and has no cost estimate, so it is costed by its bytes alone",
                              in_quotes(family)));
  }

  void give_lengths(Op& action, DescribedOp& op) {
    if (action.has_grouped_matmul() && workload_.has_live_rows())
      action.mutable_grouped_matmul()->set_rows(workload_.live_rows());
    if (!action.attention().paged()) return;
    op.needs_lengths = workload_.sequences().empty();
    if (op.needs_lengths) {
      return notices_.warn(
          hlo::kAssumedLengths,
          "no profile holds the lengths of paged attention, so each call is taken to be one prompt that fills its "
          "buffer, with nothing cached; to say otherwise, give "
          "workload.profile.sequences: [{count: N, queries: Q, keys: K}]");
    }
    Attention& attention = *action.mutable_attention();
    attention.clear_batch();
    attention.clear_queries();
    attention.clear_keys();
    *attention.mutable_sequences() = workload_.sequences();
  }

  // A done takes its start as an operand, unless a loop or a chain of fusions lies between them.
  void match_dones() {
    std::unordered_map<std::string, int> starts;
    for (int index = 0; index < std::ssize(described_.ops); ++index) {
      const Role role = described_.ops[index].role;
      if (role == Role::kStart || role == Role::kFusedStart) starts[profiled_.ops[index].instruction.name] = index;
    }
    for (const auto& [index, operand] : first_operands_) {
      auto start = starts.find(operand);
      if (start == starts.end())
        start = starts.find(replace_all(profiled_.ops[index].instruction.name, "done", "start"));
      if (start != starts.end()) described_.ops[index].start = start->second;
    }
  }

  // Without the module, the gradients are what the backward pass sums over devices, as each device is left with it.
  double summed_gradients() const {
    double bytes = 0;
    for (const ProfiledStep::Entry& entry : profiled_.typical.entries) {
      const DescribedOp& op = described_.ops[entry.op];
      const auto found = collectives_.find(entry.op);
      if (found == collectives_.end() || !is_in_backward_pass(op.scope)) continue;
      const double size = found->second.size * static_cast<double>(entry.times);
      // A table of statistics spreads an op that one core runs over both.
      const double cores = profiled_.typical.is_ordered ? 1 : 1 + op.idle_cores;
      if (found->second.kind == Collective::ALL_REDUCE) bytes += size * cores;
      if (found->second.kind == Collective::REDUCE_SCATTER) bytes += size * cores / std::max(1, op.group_size);
    }
    return bytes;
  }

  const ProfiledModule& profiled_;
  const ProfileWorkload& workload_;
  const DeviceModel& device_;
  int cores_;
  Notices& notices_;
  std::optional<hlo::Module> module_;
  OpsByOrigin from_module_;
  std::map<int, ProfiledCollective> collectives_;
  std::map<int, std::string> first_operands_;  // Of dones.
  std::vector<std::string> unread_;
  DescribedModule described_;
};

}  // namespace

DescribedProfile describe_profile(const Profile& profile, const ProfileWorkload& workload, const DeviceModel& device) {
  DescribedProfile described{.cores_per_device = cores_per_device(profile)};
  Notices notices;
  notices.add(profile.notices);
  for (const ProfiledModule& module : profile.modules)
    described.modules.push_back(Describer(module, workload, device, described.cores_per_device, notices).run());

  const auto any_action = [&](const auto& matches) {
    return std::ranges::any_of(described.modules, [&](const DescribedModule& module) {
      return std::ranges::any_of(module.ops,
                                 [&](const DescribedOp& op) { return std::ranges::any_of(op.actions, matches); });
    });
  };
  notices.no_effect(!workload.sequences().empty() && !any_action([](const Op& op) { return op.attention().paged(); }),
                    "workload.profile.sequences", "on a profile without paged attention");
  notices.no_effect(workload.has_live_rows() && !any_action([](const Op& op) { return op.has_grouped_matmul(); }),
                    "workload.profile.live_rows", "on a profile without grouped matmuls");
  described.notices = std::move(notices);
  return described;
}

}  // namespace podsim
