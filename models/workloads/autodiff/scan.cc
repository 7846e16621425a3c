#include "models/workloads/autodiff/scan.h"

namespace podsim::autodiff {
namespace {

using compiler::MemorySpace;

std::vector<NodeId*> variables_of(std::map<Tensor, NodeId>& stacks) {
  std::vector<NodeId*> variables;
  variables.reserve(stacks.size());
  for (auto& [tensor, stack] : stacks) variables.push_back(&stack);
  return variables;
}

Node stack_of(const Node& array, double depth, const char* suffix) {
  Node stack{.kind = Kind::kEmpty,
             .shape = array.shape,
             .holds = Op::ACTIVATIONS,
             .footprint = array.footprint,
             .description = described_as(array.description->name + suffix)};
  stack.shape.dimensions.insert(stack.shape.dimensions.begin(), depth);
  return stack;
}

}  // namespace

Scan::Scan(GraphWriter& writer, const DeviceTape& tape, std::int64_t count, const Options& options)
    : writer_(writer), tape_(tape), count_(count), options_(options), arguments_(tape.end()) {
  const std::vector<bool> is_read = needed_backward();
  for (Tensor tensor; tensor < tape.forward_end; ++tensor) {
    const DeviceTape::Entry& entry = tape[tensor];
    if (entry.node.kind == Kind::kArgument) {
      Node all = entry.node;
      all.footprint *= weight_sets();
      arguments_[tensor] = writer.add(std::move(all));
      if (entry.is_trained && entry.gradient) gradients_.try_emplace(tensor);
    } else if (is_read[tensor] && entry.saving != Saving::kRecompute) {
      saved_.try_emplace(tensor);
    }
  }
  if (options.accumulation == Accumulation::kApart) add_gradient_stacks(sums_ = gradients_);
  if (!is_piped()) return;
  add_saved_stacks();
  add_gradient_stacks(gradients_);
  if (options.lag > 0) add_postponed_stacks();
}

Node Scan::saved_stack(Tensor of, double microbatches) const {
  const bool is_offloaded = tape_[of].saving == Saving::kOffload;
  Node stack =
      stack_of(tape_[of].node, static_cast<double>(count_) * microbatches, is_offloaded ? ", offload" : ", saved");
  if (is_offloaded) stack.space = MemorySpace::kHost;
  if (tape_.saves_all) stack.footprint *= tape_[of].residuals;
  return stack;
}

// It starts as zeros.
Node Scan::gradient_stack(Tensor of) const {
  Node stack = stack_of(tape_[of].node, weight_sets(), ", gradients");
  stack.kind = Kind::kLight;
  stack.holds = Op::GRADIENTS;
  stack.shape = array_of(options_.gradients, stack.shape.dimensions);
  return stack;
}

void Scan::add_saved_stacks() {
  for (auto& [tensor, stack] : saved_) stack = writer_.add(saved_stack(tensor, options_.in_flight + options_.lag));
}

void Scan::add_gradient_stacks(Stacks& stacks) {
  for (auto& [parameter, stack] : stacks) stack = writer_.add(gradient_stack(parameter));
}

// These stacks hold what the input's gradient computes and the weights' gradients read later.
void Scan::add_postponed_stacks() {
  const std::vector<bool> is_needed = needed_backward();
  const std::vector<bool> is_early = leads_to_input();
  for (Tensor tensor; tensor < tape_.end(); ++tensor) {
    if (!is_needed[tensor] || is_early[tensor] || saved_.contains(tensor)) continue;
    for (const Tensor input : tape_[tensor].node.inputs) {
      if (is_early[input] && tape_[input].node.holds != Op::WEIGHTS && !saved_.contains(input) &&
          !postponed_.contains(input))
        postponed_[input] = writer_.add(saved_stack(input, options_.lag + 1));
    }
  }
}

double Scan::saved_bytes() const {
  double bytes = 0;
  for (const auto& [tensor, stack] : saved_) bytes += saved_stack(tensor, 1).buffer_bytes();
  return is_piped() || options_.is_unrolled ? 0 : bytes;
}

double Scan::gradient_bytes() const {
  double bytes = 0;
  for (const auto& [parameter, stack] : gradients_) bytes += gradient_stack(parameter).buffer_bytes();
  return is_piped() || options_.is_unrolled ? 0 : bytes;
}

std::vector<NodeId*> Scan::saved_stacks() { return is_piped() ? variables_of(saved_) : std::vector<NodeId*>(); }

std::vector<NodeId*> Scan::gradient_stacks() {
  return variables_of(options_.accumulation == Accumulation::kApart ? sums_ : gradients_);
}

std::vector<NodeId*> Scan::postponed_stacks() { return variables_of(postponed_); }

std::vector<bool> Scan::leads_to_input() const {
  return find_needed({tape_[Tape::input()].gradient.value_or(tape_.forward_end)}, true);
}

std::vector<bool> Scan::needed_backward() const {
  std::vector<Tensor> results;
  for (Tensor tensor; tensor < tape_.end(); ++tensor) {
    if (const auto gradient = tape_[tensor].gradient) results.push_back(*gradient);
    if (tape_[tensor].has_effect && tensor >= tape_.forward_end) results.push_back(tensor);
  }
  return find_needed(std::move(results), true);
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

void Scan::store(NodeId value, NodeId& stack, bool accumulates) {
  Node update = writer_[stack];
  update.kind = Kind::kUpdate;
  update.inputs = {stack, value};
  update.written_share = update.count() > 0 ? writer_[value].count() / update.count() : 0;
  update.merges = accumulates;
  update.is_async = update.space == MemorySpace::kHost;
  stack = writer_.add(std::move(update));
}

void Scan::save(Tensor tensor, NodeId value) {
  NodeId& stack = saved_.at(tensor);
  if (!options_.is_unrolled || tape_[tensor].saving == Saving::kOffload) return store(value, stack, false);
  stack = value;
}

NodeId Scan::load(Tensor tensor, NodeId stack) {
  const bool is_offloaded = tape_[tensor].saving == Saving::kOffload;
  if (options_.is_unrolled && !is_offloaded) return after_gate(stack);
  return writer_.add(
      {.kind = is_offloaded ? Kind::kCopy : Kind::kSlice,
       .inputs = {stack},
       .shape = tape_[tensor].node.shape,
       .holds = Op::ACTIVATIONS,
       .is_async = is_offloaded,
       .description = described_as(tape_[tensor].node.description->name + (is_offloaded ? ", reload" : ", restore"))});
}

// Puts a value behind the checkpoint's optimisation barrier, as JAX does. Recomputation from it can then neither run
// early nor be merged with the forward pass.
NodeId Scan::after_gate(NodeId value) {
  return gate_ ? writer_.add_like(writer_[value], Kind::kLight, {value, *gate_}) : value;
}

NodeId Scan::copy(Tensor tensor, Copies& copies, bool is_backward) {
  if (const auto known = copies[tensor]) return *known;
  if (const auto argument = arguments_[tensor]) return *(copies[tensor] = after_gate(*argument));
  const bool is_again = is_backward && tensor < tape_.forward_end;
  if (is_again && saved_.contains(tensor)) return *(copies[tensor] = load(tensor, saved_.at(tensor)));
  if (is_finishing_ && postponed_.contains(tensor)) return *(copies[tensor] = load(tensor, postponed_.at(tensor)));
  Node node = tape_[tensor].node;
  for (NodeId& input : node.inputs) input = copy(input, copies, is_backward);
  if (const auto known = copies[tensor]) return *known;  // A part comes with its op.
  if (is_again && !is_deferred_) node.description = described_as(node.description->name + ", again");
  const NodeId id = *(copies[tensor] = writer_.add(std::move(node)));
  for (Tensor part(tensor + 1);
       tape_[tensor].node.kind != Kind::kPart && part < tape_.end() && tape_[part].node.kind == Kind::kPart; ++part)
    copy(part, copies, is_backward);
  return id;
}

// One loop, whose body finds `given` as the tensor `from`, hands on the tensor `to`, and fills the stacks.
std::optional<NodeId> Scan::run(const std::string& name, Tensor from, std::optional<NodeId> given,
                                std::optional<Tensor> to, Stacks& stacks, const std::function<void(Copies&)>& body) {
  const double bytes = tape_[from].node.bytes();
  const NodeId first =
      given && writer_[*given].bytes() == bytes ? *given : writer_.add_like(tape_[from].node, Kind::kEmpty);
  Copies copies(tape_.end());
  if (options_.is_unrolled) {
    copies[from] = first;
    body(copies);
    return to ? copies[*to] : std::nullopt;
  }
  const bool is_chained = to && tape_[*to].node.bytes() == bytes;
  NodeId result = to && !is_chained ? writer_.add_like(tape_[*to].node, Kind::kEmpty) : first;
  std::vector<NodeId*> state = variables_of(stacks);
  if (to) state.push_back(&result);
  writer_.loop(name, count_, state, [&] {
    copies[from] = is_chained ? result : first;
    body(copies);
    if (to) result = copies[*to].value_or(result);
  });
  return to ? std::optional(result) : std::nullopt;
}

std::optional<NodeId> Scan::run_forward(std::optional<NodeId> input, bool makes_output) {
  std::vector<Tensor> wanted;
  if (makes_output) wanted.push_back(tape_.output);
  for (Tensor tensor; tensor < tape_.forward_end; ++tensor) {
    if (saved_.contains(tensor) || tape_[tensor].has_effect) wanted.push_back(tensor);
  }
  const std::vector<bool> is_needed = find_needed(wanted, false);
  if (!is_piped()) add_saved_stacks();
  gate_.reset();
  const auto output = makes_output ? std::optional(tape_.output) : std::nullopt;
  return run(tape_.name, Tape::input(), input, output, saved_, [&](Copies& copies) {
    for (Tensor tensor; tensor < tape_.forward_end; ++tensor) {
      if (!is_needed[tensor]) continue;
      const NodeId value = copy(tensor, copies, false);
      if (saved_.contains(tensor)) save(tensor, value);
    }
  });
}

std::optional<NodeId> Scan::forward(std::optional<NodeId> input) { return run_forward(input, true); }

void Scan::defer_forward(std::optional<NodeId> input) {
  is_deferred_ = true;
  run_forward(input, false);
}

// As in JAX, all that is recomputed comes first.
void Scan::copy_backward(const std::vector<bool>& is_wanted, Copies& copies) {
  for (Tensor tensor; tensor < tape_.end(); ++tensor) {
    if (is_wanted[tensor]) copy(tensor, copies, true);
  }
}

// The sum is in place, and so has no result of its own. Tied weights' gradients are summed with those that they join.
void Scan::sum_over_replicas(Tensor parameter, NodeId gradients, double blocks) {
  const DeviceTape::Entry& entry = tape_[parameter];
  if (entry.replicas.size == 1 || entry.node.footprint == 0) return;
  Node sum =
      collective_node(options_.scatters ? Collective::REDUCE_SCATTER : Collective::ALL_REDUCE,
                      blocks * tape_[entry.gradient.value_or(parameter)].node.bytes(), entry.replicas, gradients);
  sum.holds = Op::GRADIENTS;
  sum.description = described_as("gradient sum");
  writer_.add(std::move(sum));
}

void Scan::sum_accumulated() {
  for (const auto& [parameter, total] : sums_) sum_over_replicas(parameter, total, weight_sets());
}

void Scan::store_gradients(Sum sum, Copies& copies) {
  const bool is_in_place = is_piped() || options_.shares_weights;
  for (auto& [parameter, stack] : gradients_) {
    const NodeId made = copy(tape_[parameter].gradient.value_or(parameter), copies, true);
    if (options_.is_unrolled) {
      stack = made;
    } else {
      store(made, stack, is_in_place);
    }
  }
  if (sum == Sum::kNone || sums_after_loop(sum)) return;
  for (const auto& [parameter, stack] : gradients_) sum_over_replicas(parameter, stack, 1);
}

// JAX writes the weights' gradients after the whole chain that leads to the input's.
std::optional<NodeId> Scan::backward(std::optional<NodeId> gradient, Sum sum) {
  const bool lags = options_.lag > 0;
  if (!is_piped() && !options_.is_unrolled) add_gradient_stacks(gradients_);
  if (options_.is_unrolled && gradient && !tape_.saves_all)
    gate_ = writer_.add({.kind = Kind::kBarrier, .inputs = {*gradient}, .description = described_as("checkpoint")});
  const auto body = [&](Copies& copies) {
    copy_backward(leads_to_input(), copies);
    for (auto& [tensor, stack] : postponed_) store(copy(tensor, copies, true), stack, false);
    if (lags) return;
    copy_backward(needed_backward(), copies);
    store_gradients(sum, copies);
  };
  const auto result = run(tape_.name + ", backward", tape_.forward_end, gradient, tape_[Tape::input()].gradient,
                          lags ? postponed_ : gradients_, body);
  for (auto& [parameter, total] : sums_) store(gradients_.at(parameter), total, true);
  if (!sums_after_loop(sum)) return result;
  for (const auto& [parameter, total] : gradients_) sum_over_replicas(parameter, total, 1);
  return result;
}

void Scan::finish_backward(Sum sum) {
  if (options_.lag == 0) return;
  is_finishing_ = true;
  writer_.loop(tape_.name + ", weight gradients", count_, gradient_stacks(), [&] {
    Copies copies(tape_.end());
    store_gradients(sum, copies);
  });
  is_finishing_ = false;
}

}  // namespace podsim::autodiff
