#include "models/pod/run/steps.h"

#include <algorithm>

#include "models/pod/run/kernel_run.h"
#include "models/pod/run/memory_ledger.h"

namespace podsim {
namespace {

using OpList = std::span<const OpId>;

bool is_in_order(const ResolvedOp& op) {
  const Op& spec = *op.spec;
  if (op.awaited_job || op.ends_job || op.is_timed || spec.has_flows() || spec.has_transfer()) return false;
  if (op.traffic) return true;
  if (spec.has_allocate() || spec.has_free()) return !op.runner && (!op.async || spec.after().empty());
  if (op.is_repeat()) return !op.async && !op.name;
  return !op.async && (op.cost ? op.runner == OpRunner::kTensorCore : op.waits_as != TimeCategory::kHost);
}

bool loses_a_chip(const Faults& faults) {
  return std::ranges::any_of(faults.chips(),
                             [](const auto& chip) { return Faults::factor_at(chip.second, kTimeLimit) == 0; });
}

// Takes the first op off the list, and returns its body.
OpList take_op(const ResolvedProgram& program, OpList& ops) {
  const auto end = std::ranges::lower_bound(ops, program.ops[ops.front()].body_end);
  const OpList body(ops.begin() + 1, end);
  ops = {end, ops.end()};
  return body;
}

bool is_plain_memory(const Step& step) {
  return step.kind == Step::Kind::kMemory && !step.fence && step.name < 0 && step.after.empty();
}

class StepWriter {
 public:
  explicit StepWriter(const FoldedPlan& plan) : plan_(plan), numbers_(plan.program.names, -1) {
    for (const ResolvedOp& op : plan.program.ops) {
      if (op.traffic && op.async && op.name && numbers_[*op.name] < 0) numbers_[*op.name] = names_++;
    }
  }

  int names() const { return names_; }
  int name_of(const ResolvedOp& op) const { return op.name ? numbers_[*op.name] : -1; }

  void add(OpList ops, std::vector<Step>& steps) const {
    while (!ops.empty()) {
      const ResolvedOp& op = plan_.program.ops[ops.front()];
      Step step = step_of(ops.front());
      const OpList body = take_op(plan_.program, ops);
      if (op.is_repeat() && !body.empty() && op.spec->repeat().times() > 0) {
        step.kind = Step::Kind::kBeginRepeat;
        step.times = op.spec->repeat().times();
        Step end{.kind = Step::Kind::kEndRepeat, .op = step.op, .times = step.times};
        steps.push_back(std::move(step));
        const auto first = std::ssize(steps);
        add(body, steps);
        end.jump = static_cast<int>(std::ssize(steps) - first);
        steps.push_back(std::move(end));
      } else if (is_plain_memory(step) && !steps.empty() && steps.back().kind == Step::Kind::kMemory) {
        std::ranges::copy(step.memory_ops, std::back_inserter(steps.back().memory_ops));
      } else {
        steps.push_back(std::move(step));
      }
    }
  }

 private:
  Step step_of(OpId id) const {
    const ResolvedOp& op = plan_.program.ops[id];
    Step step{.async = op.async, .fence = op.fence, .op = id, .name = name_of(op)};
    for (const NameId name : op.after) {
      if (numbers_[name] >= 0) step.after.push_back(numbers_[name]);
    }
    if (op.cost) {
      set_kernel(KernelRun(plan_, op), step);
    } else if (op.participants) {
      step.kind = Step::Kind::kCommunication;
      step.participants = *op.participants;
    } else if (op.runner == OpRunner::kTimer) {
      step.kind = Step::Kind::kDelay;
      step.category = op.waits_as;
    } else if (op.spec->has_allocate() || op.spec->has_free()) {
      step.memory_ops = {id};
    }
    return step;
  }

  void set_kernel(const KernelRun& run, Step& step) const {
    const auto rates = unit_efficiencies(plan_.pod.device.calibration());
    step.kind = Step::Kind::kKernel;
    step.category = run.category;
    step.latency = run.latency;
    step.launch = run.launch;
    step.alone = run.alone;
    step.busy = run.seconds;
    for (int unit = 0; unit < kUnits; ++unit) step.work = std::max(step.work, run.seconds[unit] / rates[unit]);
    constexpr int kHbm = static_cast<int>(Unit::kHbm);
    if (step.work > 0) step.hbm_share = run.seconds[kHbm] / rates[kHbm] / step.work;
  }

  const FoldedPlan& plan_;
  IdVector<NameId, int> numbers_;
  int names_ = 0;
};

void book_memory(std::span<const Step> steps, MemoryLedger& memory) {
  const auto holds_memory = [](const Step& step) { return !step.memory_ops.empty(); };
  for (std::size_t at = 0; at < steps.size(); ++at) {
    const Step& step = steps[at];
    for (const OpId op : step.memory_ops) memory.book(DeviceClassId(), op, {});
    if (step.kind != Step::Kind::kEndRepeat) continue;
    const std::span<const Step> body = steps.subspan(at - step.jump, step.jump);
    if (std::ranges::none_of(body, holds_memory)) continue;
    for (std::int64_t trip = 1; trip < step.times; ++trip) book_memory(body, memory);
  }
}

}  // namespace

std::optional<Steps> steps_of(const FoldedPlan& plan) {
  if (plan.pod.stack.dispatch_time() > 0 || loses_a_chip(plan.pod.faults) ||
      !std::ranges::all_of(plan.program.ops, is_in_order))
    return std::nullopt;
  const StepWriter writer(plan);
  Steps steps{.names = writer.names()};
  for (const ResolvedOp& op : plan.program.ops) steps.name_of.push_back(writer.name_of(op));
  for (const std::vector<OpId>& ops : plan.program_classes.op_lists) writer.add(ops, steps.of_program.emplace_back());
  // An async free would wait by itself for communication that shares its buffer's name.
  const auto is_held_back = [](const Step& step) {
    return step.async && step.kind == Step::Kind::kMemory && !step.after.empty();
  };
  const auto has_one = [&](const std::vector<Step>& own) { return std::ranges::any_of(own, is_held_back); };
  return std::ranges::any_of(steps.of_program, has_one) ? std::nullopt : std::optional(std::move(steps));
}

MemoryUse memory_in_program_order(const FoldedPlan& plan, const std::vector<Step>& steps) {
  IdVector<DeviceClassId, RunRecord::Device> one(1);
  MemoryLedger memory(plan.program, one, nullptr);
  book_memory(steps, memory);
  memory.close({});
  return one.front().memory;
}

}  // namespace podsim
