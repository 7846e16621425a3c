#include "models/program/ops.h"
#include "models/workloads/autodiff/primitives.h"

namespace podsim::autodiff {
namespace {

// The result has `count` numbers of the input's type, and the collective's size is that of `moved` numbers.
Tensor add_collective(Tape& tape, const std::string& name, Collective::Kind kind, Tensor x, const Group& group,
                      double moved, double count, Tape::Rule rule) {
  if (group.size == 1) return x;
  const double width = tape.count(x) > 0 ? tape.bytes(x) / tape.count(x) : 0;
  Node node = tape.make(Kind::kCollective, {x}, count);
  node.bytes = count * width;
  node.holds = tape[x].node.holds;
  node.group_size = group.size;
  node.crosses_slices = group.crosses_slices;
  node.is_async = true;
  node.action = std::make_shared<const Op>(ops::collective("", kind, moved * width, group.axes));
  return tape.add(name, std::move(node), std::move(rule));
}

}  // namespace

Tensor all_gather(Tape& tape, const std::string& name, Tensor x, const Group& group) {
  const double whole = tape.count(x) * group.size;
  return add_collective(tape, name + " gather", Collective::ALL_GATHER, x, group, whole, whole,
                        [=](Tape& back, Tensor gradient) {
                          back.add_gradient(x, reduce_scatter(back, name + " gradient", gradient, group));
                        });
}

Tensor reduce_scatter(Tape& tape, const std::string& name, Tensor x, const Group& group) {
  const double whole = tape.count(x);
  return add_collective(tape, name + " scatter", Collective::REDUCE_SCATTER, x, group, whole, whole / group.size,
                        [=](Tape& back, Tensor gradient) {
                          back.add_gradient(x, all_gather(back, name + " gradient", gradient, group));
                        });
}

Tensor all_reduce(Tape& tape, const std::string& name, Tensor x, const Group& group) {
  return add_collective(tape, name + " sum", Collective::ALL_REDUCE, x, group, tape.count(x), tape.count(x),
                        [=](Tape& back, Tensor gradient) { back.add_gradient(x, gradient); });
}

Tensor all_to_all(Tape& tape, const std::string& name, Tensor x, const Group& group, double sent, double count) {
  return add_collective(
      tape, name + " exchange", Collective::ALL_TO_ALL, x, group, sent, count, [=](Tape& back, Tensor gradient) {
        back.add_gradient(x, all_to_all(back, name + " gradient", gradient, group, sent, back.count(x)));
      });
}

}  // namespace podsim::autodiff
