#include "models/workloads/autodiff/manual.h"

#include "models/chips/data_type.h"
#include "models/workloads/autodiff/graph_writer.h"

namespace podsim::autodiff {
namespace {

Tensor cross(Tape& tape, Form form, Tensor x, const Dims& shape, const Sharding& sharding, AxisSet unreduced,
             Tape::Rule rule = {}) {
  Tape::Entry entry = tape.make(form, Kind::kLight, {x}, shape);
  entry.type = tape[x].type;
  entry.node.holds = tape[x].node.holds;
  entry.manual = sharding;
  entry.unreduced = unreduced;
  return tape.add(tape.name_of(x), std::move(entry), std::move(rule));
}

// The collective's size is that of `moved` numbers of the input's type.
Tensor add_collective(Tape& tape, const std::string& name, Collective::Kind kind, Tensor x, AxisSet axes, double moved,
                      const Dims& shape, Tape::Rule rule) {
  if (axes == 0) return x;
  Tape::Entry entry{.node = collective_node(kind, moved * bytes_per_element(tape[x].type), tape.mesh().group(axes), x),
                    .shape = shape,
                    .type = tape[x].type};
  entry.node.holds = tape[x].node.holds;
  entry.node.is_manual = true;
  return tape.add(name, std::move(entry), std::move(rule));
}

Dims scaled(Dims shape, char letter, double factor) {
  dim_of(shape, letter).size *= factor;
  return shape;
}

}  // namespace

Tensor ManualRegion::enter(Tensor x, const Sharding& sharding) const {
  const Dims shape = tape_.shape(x);
  const Sharding own = sharding.on(shape);
  return cross(tape_, Form::kEnter, x, tape_.mesh().local(shape, own), own, 0,
               [=, shared = axes_ & ~own.all()](Tape& back, Tensor gradient) {
                 back.add_gradient(x, cross(back, Form::kLeave, gradient, back.shape(x), own, shared));
               });
}

Tensor ManualRegion::leave(Tensor part, const Dims& shape, const Sharding& sharding, AxisSet unreduced) const {
  const Sharding own = sharding.on(shape);
  return cross(tape_, Form::kLeave, part, shape, own, unreduced, [=](Tape& back, Tensor gradient) {
    back.add_gradient(part, cross(back, Form::kEnter, gradient, back.shape(part), own, 0));
  });
}

Tensor reshape(Tape& tape, Tensor x, const Dims& shape) { return ManualRegion(tape, 0).leave(x, shape, {}); }

Tensor kernel(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Dims& result, Op action,
              std::optional<Op> backward) {
  Tape::Entry entry = tape.make(Form::kAsGiven, Kind::kOpaque, inputs, result);
  entry.node.set_action(std::move(action));
  const Tensor output = tape.add(name, std::move(entry));
  if (!backward || !tape.trains()) return output;
  tape[output].rule = [=, op = std::make_shared<const Op>(std::move(*backward))](Tape& back, Tensor gradient) {
    Tape::Entry all = back.make(Form::kAsGiven, Kind::kOpaque, inputs, rows_of(0, 0));
    all.node.inputs.insert(all.node.inputs.end(), {output, gradient});
    all.node.action = op;
    const Tensor gradients = back.add(name + ", gradient", std::move(all));
    std::vector<Tensor> parts;
    parts.reserve(inputs.size());
    for (const Tensor input : inputs) {
      parts.push_back(back.add(back.name_of(input) + ", gradient",
                               back.make(Form::kAsGiven, Kind::kPart, {gradients}, back.shape(input))));
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) back.add_gradient(inputs[i], parts[i]);
  };
  return output;
}

Tensor all_gather(Tape& tape, const std::string& name, Tensor x, char letter, AxisSet axes) {
  const Dims whole = scaled(tape.shape(x), letter, tape.mesh().ways(axes));
  return add_collective(tape, name + " gather", Collective::ALL_GATHER, x, axes, count_of(whole), whole,
                        [=](Tape& back, Tensor gradient) {
                          back.add_gradient(x, reduce_scatter(back, name + " gradient", gradient, letter, axes));
                        });
}

Tensor reduce_scatter(Tape& tape, const std::string& name, Tensor x, char letter, AxisSet axes) {
  return add_collective(tape, name + " scatter", Collective::REDUCE_SCATTER, x, axes, tape.count(x),
                        scaled(tape.shape(x), letter, 1.0 / tape.mesh().ways(axes)), [=](Tape& back, Tensor gradient) {
                          back.add_gradient(x, all_gather(back, name + " gradient", gradient, letter, axes));
                        });
}

Tensor all_to_all(Tape& tape, const std::string& name, Tensor x, AxisSet axes, double sent, const Dims& buffer) {
  return add_collective(
      tape, name + " exchange", Collective::ALL_TO_ALL, x, axes, sent, buffer, [=](Tape& back, Tensor gradient) {
        back.add_gradient(x, all_to_all(back, name + " gradient", gradient, axes, sent, back.shape(x)));
      });
}

}  // namespace podsim::autodiff
