#include "models/workloads/autodiff/scan.h"

#include "models/chips/data_type.h"
#include "models/program/ops.h"

namespace podsim::autodiff {
namespace {

std::vector<NodeId*> variables_of(std::map<Tensor, NodeId>& stacks) {
  std::vector<NodeId*> variables;
  variables.reserve(stacks.size());
  for (auto& [tensor, stack] : stacks) variables.push_back(&stack);
  return variables;
}

}  // namespace

Scan::Scan(GraphWriter& writer, const Tape& tape, std::int64_t count, const Training& training)
    : writer_(writer),
      tape_(tape),
      count_(count),
      accumulates_(training.accumulates),
      lags_(training.lag > 0),
      arguments_(tape.end()) {
  const auto blocks = static_cast<double>(count);
  const std::vector<bool> is_read = find_needed(backward_results(), true);
  for (Tensor tensor; tensor < tape.forward_end(); ++tensor) {
    const Tape::Entry& entry = tape[tensor];
    if (entry.node.kind == Kind::kArgument) {
      Node all = entry.node;
      all.footprint *= blocks;
      arguments_[tensor] = writer.add(std::move(all));
      if (entry.is_trained && entry.gradient)
        gradients_[tensor] = add_stack(tensor, blocks, bytes_per_element(training.gradients), Op::GRADIENTS);
    } else if (is_read[tensor] && entry.saving != Saving::kRecompute) {
      saved_[tensor] = add_stack(tensor, blocks * (training.in_flight + training.lag), bytes_per_element(tape.type()),
                                 Op::ACTIVATIONS);
    }
  }
  if (lags_) add_postponed_stacks(training.lag);
}

// They hold the activations that cross from the chain of the input's gradient to the rest of the backward pass.
void Scan::add_postponed_stacks(int lag) {
  const std::vector<bool> is_needed = find_needed(backward_results(), true);
  const std::vector<bool> is_early = leads_to_input();
  for (Tensor tensor; tensor < tape_.end(); ++tensor) {
    if (!is_needed[tensor] || is_early[tensor] || saved_.contains(tensor)) continue;
    for (const Tensor input : tape_[tensor].node.inputs) {
      if (!is_early[input] || tape_[input].node.holds == Op::WEIGHTS || saved_.contains(input) ||
          postponed_.contains(input))
        continue;
      postponed_[input] =
          add_stack(input, static_cast<double>(count_) * (lag + 1), bytes_per_element(tape_.type()), Op::ACTIVATIONS);
    }
  }
}

std::vector<bool> Scan::leads_to_input() const {
  return find_needed({tape_[Tape::input()].gradient.value_or(tape_.forward_end())}, true);
}

std::vector<NodeId*> Scan::saved_stacks() { return variables_of(saved_); }
std::vector<NodeId*> Scan::gradient_stacks() { return variables_of(gradients_); }
std::vector<NodeId*> Scan::postponed_stacks() { return variables_of(postponed_); }

std::vector<Tensor> Scan::backward_results() const {
  std::vector<Tensor> results;
  for (Tensor tensor; tensor < tape_.end(); ++tensor) {
    const Tape::Entry& entry = tape_[tensor];
    if (entry.gradient && (entry.is_trained || tensor == Tape::input())) results.push_back(*entry.gradient);
    if (entry.has_effect && tensor >= tape_.forward_end()) results.push_back(tensor);
  }
  return results;
}

// The wanted tensors, and all that they are computed from.
std::vector<bool> Scan::find_needed(std::vector<Tensor> wanted, bool stops_at_saved) const {
  std::vector<bool> is_needed(tape_.end());
  while (!wanted.empty()) {
    const Tensor tensor = wanted.back();
    wanted.pop_back();
    if (is_needed[tensor]) continue;
    is_needed[tensor] = true;
    if (stops_at_saved && tape_[tensor].saving != Saving::kRecompute) continue;
    wanted.insert(wanted.end(), tape_[tensor].node.inputs.begin(), tape_[tensor].node.inputs.end());
  }
  return is_needed;
}

// Gradients start as zeros, which are written at the start of the step.
NodeId Scan::add_stack(Tensor of, double depth, double width, Op::Content holds) {
  const bool is_offloaded = tape_[of].saving == Saving::kOffload;
  const char* what = holds == Op::GRADIENTS ? ", gradients" : is_offloaded ? ", offload" : ", saved";
  return writer_.add({.kind = holds == Op::GRADIENTS ? Kind::kLight : Kind::kEmpty,
                      .count = depth * tape_.count(of),
                      .bytes = depth * tape_.count(of) * width,
                      .space = is_offloaded ? compiler::MemorySpace::kHost : compiler::MemorySpace::kHbm,
                      .holds = holds,
                      .footprint = tape_[of].node.footprint,
                      .description = described_as(tape_.name_of(of) + what)});
}

void Scan::store(Tensor tensor, NodeId value, NodeId& stack, bool accumulates) {
  Node update = writer_[stack];
  update.kind = Kind::kUpdate;
  update.inputs = {stack, value};
  update.written_share = update.count > 0 ? tape_.count(tensor) / update.count : 0;
  update.merges = accumulates;
  update.is_async = update.space == compiler::MemorySpace::kHost;
  stack = writer_.add(std::move(update));
}

NodeId Scan::load(Tensor tensor, NodeId stack) {
  const bool is_offloaded = tape_[tensor].saving == Saving::kOffload;
  Node node = tape_.make(is_offloaded ? Kind::kCopy : Kind::kSlice, {stack}, tape_.count(tensor));
  node.is_async = is_offloaded;
  node.description = described_as(tape_.name_of(tensor) + (is_offloaded ? ", reload" : ", restore"));
  return writer_.add(std::move(node));
}

// Inputs are copied when they are first needed, so that the backward pass recomputes as late as it can.
NodeId Scan::copy(Tensor tensor, Copies& copies, bool is_backward) {
  if (const auto known = copies[tensor]) return *known;
  const bool is_again = is_backward && tensor < tape_.forward_end();
  if (is_again && saved_.contains(tensor)) return *(copies[tensor] = load(tensor, saved_.at(tensor)));
  if (is_finishing_ && postponed_.contains(tensor)) return *(copies[tensor] = load(tensor, postponed_.at(tensor)));
  Node node = tape_[tensor].node;
  for (NodeId& input : node.inputs) input = copy(input, copies, is_backward);
  if (is_again && !is_deferred_) node.description = described_as(node.description->name + ", again");
  const NodeId id = *(copies[tensor] = writer_.add(std::move(node)));
  // An op's several results follow it at once.
  for (Tensor part(tensor + 1);
       tape_[tensor].node.kind != Kind::kPart && part < tape_.end() && tape_[part].node.kind == Kind::kPart; ++part)
    copy(part, copies, is_backward);
  return id;
}

// One loop, whose body finds `given` as the tensor `from`, and hands on the tensor `to`.
std::optional<NodeId> Scan::run(const std::string& name, Tensor from, std::optional<NodeId> given,
                                std::optional<Tensor> to, std::vector<NodeId*> state,
                                const std::function<void(Copies&)>& body) {
  const NodeId first =
      given && writer_[*given].bytes == tape_.bytes(from) ? *given : writer_.add_like(tape_[from].node, Kind::kEmpty);
  const bool is_chained = to && tape_.bytes(*to) == tape_.bytes(from);
  NodeId result = to && !is_chained ? writer_.add_like(tape_[*to].node, Kind::kEmpty) : first;
  if (to) state.push_back(&result);
  writer_.loop(name, count_, state, [&] {
    Copies copies = arguments_;
    copies[from] = is_chained ? result : first;
    body(copies);
    if (to) result = copies[*to].value_or(result);
  });
  return to ? std::optional(result) : std::nullopt;
}

std::optional<NodeId> Scan::run_forward(std::optional<NodeId> input, bool makes_output) {
  std::vector<Tensor> wanted;
  if (makes_output) wanted.push_back(tape_.output());
  for (Tensor tensor; tensor < tape_.forward_end(); ++tensor) {
    if (saved_.contains(tensor) || tape_[tensor].has_effect) wanted.push_back(tensor);
  }
  const std::vector<bool> is_needed = find_needed(wanted, false);
  const auto output = makes_output ? std::optional(tape_.output()) : std::nullopt;
  return run(tape_.name(), Tape::input(), input, output, saved_stacks(), [&](Copies& copies) {
    for (Tensor tensor; tensor < tape_.forward_end(); ++tensor) {
      if (!is_needed[tensor]) continue;
      const NodeId value = copy(tensor, copies, false);
      if (const auto stack = saved_.find(tensor); stack != saved_.end()) store(tensor, value, stack->second, false);
    }
  });
}

std::optional<NodeId> Scan::forward(std::optional<NodeId> input) { return run_forward(input, true); }

void Scan::defer_forward(std::optional<NodeId> input) {
  is_deferred_ = true;
  run_forward(input, false);
}

void Scan::copy_backward(const std::vector<bool>& is_wanted, Copies& copies) {
  for (Tensor tensor = tape_.forward_end(); tensor < tape_.end(); ++tensor) {
    if (is_wanted[tensor]) copy(tensor, copies, true);
  }
}

void Scan::store_gradients(const Sum& sum, Copies& copies) {
  std::vector<NodeId> stacked;
  double bytes = 0;
  for (auto& [parameter, stack] : gradients_) {
    const Tensor made = tape_[parameter].gradient.value_or(parameter);
    store(parameter, copy(made, copies, true), stack, accumulates_);
    stacked.push_back(stack);
    if (tape_[parameter].node.footprint > 0) bytes += tape_.bytes(made);
  }
  // XLA combines a layer's sums into one. It works in place, and so has no result of its own.
  if (sum.replicas.size == 1 || bytes == 0) return;
  const Collective::Kind kind = sum.scatters ? Collective::REDUCE_SCATTER : Collective::ALL_REDUCE;
  writer_.add({.kind = Kind::kCollective,
               .inputs = stacked,
               .holds = Op::GRADIENTS,
               .group_size = sum.replicas.size,
               .crosses_slices = sum.replicas.crosses_slices,
               .is_async = true,
               .action = std::make_shared<const Op>(ops::collective("", kind, bytes, sum.replicas.axes)),
               .description = described_as("gradient sum")});
}

// In the schedules that XLA makes, the weights' gradients follow the whole chain that leads to the input's.
std::optional<NodeId> Scan::backward(std::optional<NodeId> gradient, const Sum& sum) {
  const auto body = [&](Copies& copies) {
    copy_backward(leads_to_input(), copies);
    for (auto& [tensor, stack] : postponed_) store(tensor, copy(tensor, copies, true), stack, false);
    if (lags_) return;
    copy_backward(find_needed(backward_results(), true), copies);
    store_gradients(sum, copies);
  };
  return run(tape_.name() + ", backward", tape_.forward_end(), gradient, tape_[Tape::input()].gradient,
             lags_ ? postponed_stacks() : gradient_stacks(), body);
}

void Scan::finish_backward(const Sum& sum) {
  if (!lags_) return;
  is_finishing_ = true;
  writer_.loop(tape_.name() + ", weight gradients", count_, gradient_stacks(), [&] {
    Copies copies = arguments_;
    store_gradients(sum, copies);
  });
  is_finishing_ = false;
}

}  // namespace podsim::autodiff
