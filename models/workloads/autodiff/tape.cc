#include "models/workloads/autodiff/tape.h"

namespace podsim::autodiff {

std::shared_ptr<const compiler::Description> described_as(const std::string& name) {
  return std::make_shared<const compiler::Description>(compiler::Description{.name = name, .label = name});
}

Tape::Tape(const std::string& name, const Mesh& mesh, const Dims& input, DataType activations, bool trains)
    : name_(name), mesh_(mesh), type_(activations), trains_(trains) {
  constexpr std::size_t kUsualLength = 160;
  entries_.reserve(kUsualLength);
  entries_[add(name + " input", make(Form::kAsGiven, Kind::kCarry, {}, input))].saving = Saving::kKeep;
}

Tape::Entry Tape::make(Form form, Kind kind, std::vector<Tensor> inputs, Dims shape) const {
  return {.form = form,
          .node = {.kind = kind, .inputs = std::move(inputs), .holds = Op::ACTIVATIONS},
          .shape = std::move(shape),
          .type = type_};
}

Tensor Tape::add(const std::string& name, Entry entry, Rule rule) {
  entry.node.description = described_as(name);
  if (trains_) entry.rule = std::move(rule);
  entry.gradient_type = type_;
  return entries_.add(std::move(entry));
}

void Tape::add_gradient(Tensor of, Tensor gradient) {
  const bool is_of_weights = entries_[of].node.holds == Op::WEIGHTS;
  if (is_of_weights) entries_[gradient].node.holds = Op::GRADIENTS;
  if (const auto earlier = entries_[of].gradient) {
    Entry sum = make(Form::kElementwise, Kind::kLight, {*earlier, gradient}, shape(of));
    sum.node.operation = Operation::kAdd;
    sum.node.work.vector_ops = 1;
    if (is_of_weights) sum.node.holds = Op::GRADIENTS;
    gradient = add(name_of(of) + ", gradient sum", std::move(sum));
  }
  entries_[of].gradient = gradient;
}

void Tape::finish(Tensor output) {
  output_ = output;
  forward_end_ = end();
  if (!trains_) return;
  add_gradient(output, add(name_ + " output gradient", make(Form::kAsGiven, Kind::kCarry, {}, shape(output))));
  for (int index = forward_end_ - 1; index >= 0; --index) {
    const Rule rule = std::move(entries_[Tensor(index)].rule);
    type_ = entries_[Tensor(index)].gradient_type;
    if (const auto gradient = entries_[Tensor(index)].gradient; gradient && rule) rule(*this, *gradient);
  }
}

}  // namespace podsim::autodiff
