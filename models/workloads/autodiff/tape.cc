#include "models/workloads/autodiff/tape.h"

#include "models/chips/data_type.h"

namespace podsim::autodiff {

std::shared_ptr<const compiler::Description> described_as(const std::string& name) {
  return std::make_shared<const compiler::Description>(compiler::Description{.name = name, .label = name});
}

Tape::Tape(const std::string& name, double input_count, DataType activations, bool trains)
    : name_(name), type_(activations), trains_(trains) {
  constexpr std::size_t kUsualLength = 160;
  entries_.reserve(kUsualLength);
  entries_[add(name + " input", make(Kind::kCarry, {}, input_count))].saving = Saving::kKeep;
}

Node Tape::make(Kind kind, std::vector<Tensor> inputs, double count) const {
  return {.kind = kind,
          .inputs = std::move(inputs),
          .count = count,
          .bytes = count * bytes_per_element(type_),
          .holds = Op::ACTIVATIONS};
}

Tensor Tape::add(const std::string& name, Node node, Rule rule) {
  node.description = described_as(name);
  return entries_.add({std::move(node), trains_ ? std::move(rule) : Rule()});
}

void Tape::add_gradient(Tensor of, Tensor gradient) {
  if (const auto earlier = entries_[of].gradient) {
    Node sum = make(Kind::kLight, {*earlier, gradient}, count(of));
    sum.work.vector_ops = sum.count;
    gradient = add(name_of(of) + ", gradient sum", std::move(sum));
  }
  if (entries_[of].node.holds == Op::WEIGHTS) entries_[gradient].node.holds = Op::GRADIENTS;
  entries_[of].gradient = gradient;
}

void Tape::save_all() {
  for (Entry& entry : entries_) {
    const bool is_gathered = entry.node.action && entry.node.action->collective().kind() == Collective::ALL_GATHER;
    if (entry.node.holds == Op::ACTIVATIONS && !is_gathered) entry.saving = Saving::kKeep;
  }
}

void Tape::finish(Tensor output) {
  output_ = output;
  forward_end_ = end();
  if (!trains_) return;
  add_gradient(output, add(name_ + " output gradient", make(Kind::kCarry, {}, count(output))));
  for (int index = forward_end_ - 1; index >= 0; --index) {
    const Rule rule = std::move(entries_[Tensor(index)].rule);
    if (const auto gradient = entries_[Tensor(index)].gradient; gradient && rule) rule(*this, *gradient);
  }
}

}  // namespace podsim::autodiff
