#include <algorithm>

#include "models/chips/data_type.h"
#include "models/workloads/autodiff/primitives.h"

namespace podsim::autodiff {
namespace {

// The vector unit works in f32, so each array that it reads or writes costs a conversion beside the function's own ops.
constexpr Work kSquareAndAdd{.vector_ops = 3};
constexpr Work kScale{.vector_ops = 4};
constexpr Work kMaximum{.vector_ops = 2};
constexpr Work kExponential{.vector_ops = 3, .transcendentals = 1};

// Sums of fewer terms than this are taken to add whole rows, as of a token's copies, and so stay within their lanes.
constexpr double kShortestRow = 32;

double largest_count(const Tape& tape, const std::vector<Tensor>& inputs) {
  double most = 0;
  for (const Tensor input : inputs) most = std::max(most, tape.count(input));
  return most;
}

// One pass over the inputs. It is a reduction if it has fewer results than they have elements.
Node pass_over(const Tape& tape, std::vector<Tensor> inputs, double count, const Work& each) {
  const double extent = std::max(count, largest_count(tape, inputs));
  Node node = tape.make(count < extent ? Kind::kReduce : Kind::kLight, std::move(inputs), count);
  node.work.add(each, extent);
  if (count * kShortestRow <= extent) node.work.lane_reductions = count;
  return node;
}

// Each input's gradient is one pass, of as much work as the function's.
Tape::Rule pass_for_each(const std::string& name, const std::vector<Tensor>& inputs, const Work& each,
                         bool reads_inputs) {
  return [=](Tape& tape, Tensor gradient) {
    std::vector<Tensor> reads = reads_inputs ? inputs : std::vector<Tensor>();
    reads.push_back(gradient);
    for (const Tensor input : inputs)
      tape.add_gradient(input, tape.add(name + ", gradient", pass_over(tape, reads, tape.count(input), each)));
  };
}

}  // namespace

Tensor argument(Tape& tape, const std::string& name, double count, DataType type, Op::Content holds) {
  return tape.add(name,
                  {.kind = Kind::kArgument, .count = count, .bytes = count * bytes_per_element(type), .holds = holds});
}

Tensor map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each) {
  return reduce(tape, name, inputs, largest_count(tape, inputs), each);
}

Tensor linear_map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each) {
  return tape.add(name, pass_over(tape, inputs, largest_count(tape, inputs), each),
                  pass_for_each(name, inputs, each, false));
}

Tensor broadcast(Tape& tape, const std::string& name, Tensor x, double count) {
  return tape.add(name, pass_over(tape, {x}, count, {}), pass_for_each(name, {x}, {.vector_ops = 2}, false));
}

Tensor sum(Tape& tape, const std::string& name, Tensor a, Tensor b) {
  return tape.add(name, pass_over(tape, {a, b}, tape.count(a), {.vector_ops = 1}), [=](Tape& back, Tensor gradient) {
    back.add_gradient(a, gradient);
    back.add_gradient(b, gradient);
  });
}

Tensor reduce(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, double count, const Work& each) {
  return tape.add(name, pass_over(tape, inputs, count, each), pass_for_each(name, inputs, each, true));
}

Tensor convert(Tape& tape, Tensor x, DataType type) {
  Node node = pass_over(tape, {x}, tape.count(x), {.vector_ops = 1});
  node.bytes = node.count * bytes_per_element(type);
  node.holds = tape[x].node.holds;
  return tape.add(tape.name_of(x) + " cast", std::move(node),
                  [=](Tape& back, Tensor gradient) { back.add_gradient(x, gradient); });
}

Tensor derive(Tape& tape, const std::string& name, Tensor x, double count) {
  Node node = tape.make(count < tape.count(x) ? Kind::kSlice : Kind::kLight, {x}, count);
  node.work.vector_ops = count;
  return tape.add(name, std::move(node));
}

std::vector<Tensor> cut(Tape& tape, const std::string& name, Tensor x, const std::vector<double>& counts) {
  if (counts.size() == 1) return {x};
  std::vector<Tensor> parts;
  parts.reserve(counts.size());
  for (const double count : counts) parts.push_back(tape.add(name, tape.make(Kind::kSlice, {x}, count)));
  // Rules run last to first, so this one finds the gradients of all parts.
  tape[parts.front()].rule = [=](Tape& back, Tensor /*gradient*/) {
    std::vector<Tensor> gradients;
    for (const Tensor part : parts) {
      if (const auto gradient = back[part].gradient) gradients.push_back(*gradient);
    }
    back.add_gradient(x, back.add(name + ", gradient", back.make(Kind::kLight, gradients, back.count(x))));
  };
  return parts;
}

Tensor concatenate(Tape& tape, const std::string& name, const std::vector<Tensor>& parts) {
  if (parts.size() == 1) return parts.front();
  double count = 0;
  for (const Tensor part : parts) count += tape.count(part);
  return tape.add(name, tape.make(Kind::kLight, parts, count), [=](Tape& back, Tensor gradient) {
    for (const Tensor part : parts)
      back.add_gradient(part, back.add(name + ", gradient", back.make(Kind::kSlice, {gradient}, back.count(part))));
  });
}

Tensor normalize(Tape& tape, const std::string& name, Tensor x, double rows) {
  return map(tape, name, {x, reduce(tape, name + " statistics", {x}, rows, kSquareAndAdd)}, kScale);
}

Tensor log_sum_exp(Tape& tape, const std::string& name, Tensor x, double rows) {
  const Tensor maximum = tape.add(name + " maximum", pass_over(tape, {x}, rows, kMaximum));
  return reduce(tape, name + " sum", {x, maximum}, rows, kExponential);
}

Tensor softmax(Tape& tape, const std::string& name, Tensor x, double rows) {
  return map(tape, name, {x, log_sum_exp(tape, name, x, rows)}, kExponential);
}

Tensor permute_lanes(Tape& tape, const std::string& name, Tensor x) {
  const auto copy_of = [](const Tape& own, Tensor array) {
    Node node = own.make(Kind::kOpaque, {array}, own.count(array));
    node.work.vector_ops = node.count;
    return node;
  };
  return tape.add(name, copy_of(tape, x), [=](Tape& back, Tensor gradient) {
    back.add_gradient(x, back.add(name + ", gradient", copy_of(back, gradient)));
  });
}

}  // namespace podsim::autodiff
