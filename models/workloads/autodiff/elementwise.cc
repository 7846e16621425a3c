#include "models/chips/data_type.h"
#include "models/workloads/autodiff/primitives.h"

namespace podsim::autodiff {
namespace {

// The vector unit works in f32, so each array that it reads or writes costs a conversion beside the function's own ops.
constexpr Work kSquareAndAdd{.vector_ops = 3};
constexpr Work kScale{.vector_ops = 4};
constexpr Work kMaximum{.vector_ops = 2};
constexpr Work kExponential{.vector_ops = 3, .transcendentals = 1};

Dims shape_of_rows(const Tape& tape, Tensor x) {
  Dims shape = tape.shape(x);
  shape.pop_back();
  return shape;
}

// One pass over the inputs. It is a reduction if it has fewer results than they have elements.
Tape::Entry pass_over(const Tape& tape, const std::vector<Tensor>& inputs, const Dims& shape, const Work& each) {
  const bool reduces = std::ranges::any_of(inputs, [&](Tensor input) { return count_of(shape) < tape.count(input); });
  Tape::Entry entry = tape.make(Form::kElementwise, reduces ? Kind::kReduce : Kind::kLight, inputs, shape);
  entry.node.work = each;
  return entry;
}

// Each input's gradient is one pass, of as much work as the function's.
Tape::Rule pass_for_each(const std::string& name, const std::vector<Tensor>& inputs, const Work& each,
                         bool reads_inputs) {
  return [=](Tape& tape, Tensor gradient) {
    std::vector<Tensor> reads = reads_inputs ? inputs : std::vector<Tensor>();
    reads.push_back(gradient);
    for (const Tensor input : inputs)
      tape.add_gradient(input, tape.add(name + ", gradient", pass_over(tape, reads, tape.shape(input), each)));
  };
}

Tensor add_slice(Tape& tape, const std::string& name, Tensor x, const Dims& shape) {
  return tape.add(name, tape.make(Form::kAsGiven, Kind::kSlice, {x}, shape));
}

}  // namespace

Tensor argument(Tape& tape, const std::string& name, const Dims& shape, DataType type, Op::Content holds) {
  return tape.add(name, {.node = {.kind = Kind::kArgument, .holds = holds}, .shape = shape, .type = type});
}

Tensor map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each) {
  return reduce(tape, name, inputs, tape.shape(inputs.front()), each);
}

Tensor linear_map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each) {
  return tape.add(name, pass_over(tape, inputs, tape.shape(inputs.front()), each),
                  pass_for_each(name, inputs, each, false));
}

Tensor broadcast(Tape& tape, const std::string& name, Tensor x, const Dims& shape) {
  return tape.add(name, pass_over(tape, {x}, shape, {}), pass_for_each(name, {x}, {.vector_ops = 2}, false));
}

Tensor sum(Tape& tape, const std::string& name, Tensor a, Tensor b) {
  Tape::Entry entry = pass_over(tape, {a, b}, tape.shape(a), {.vector_ops = 1});
  entry.node.operation = Operation::kAdd;
  return tape.add(name, std::move(entry), [=](Tape& back, Tensor gradient) {
    back.add_gradient(a, gradient);
    back.add_gradient(b, gradient);
  });
}

Tensor reduce(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Dims& shape,
              const Work& each) {
  return tape.add(name, pass_over(tape, inputs, shape, each), pass_for_each(name, inputs, each, true));
}

Tensor convert(Tape& tape, Tensor x, DataType type) {
  Tape::Entry entry = pass_over(tape, {x}, tape.shape(x), {.vector_ops = 1});
  entry.type = type;
  entry.node.operation = Operation::kCast;
  entry.node.holds = tape[x].node.holds;
  return tape.add(tape.name_of(x) + " cast", std::move(entry),
                  [=](Tape& back, Tensor gradient) { back.add_gradient(x, gradient); });
}

Tensor derive(Tape& tape, const std::string& name, Tensor x, const Dims& shape) {
  Tape::Entry entry =
      tape.make(Form::kAsGiven, count_of(shape) < tape.count(x) ? Kind::kSlice : Kind::kLight, {x}, shape);
  entry.node.work.vector_ops = 1;
  return tape.add(name, std::move(entry));
}

std::vector<Tensor> cut(Tape& tape, const std::string& name, Tensor x, char letter, const std::vector<double>& sizes) {
  if (sizes.size() == 1) return {x};
  std::vector<Tensor> parts;
  Dims shape = tape.shape(x);
  for (const double size : sizes) {
    dim_of(shape, letter).size = size;
    parts.push_back(add_slice(tape, name, x, shape));
  }
  // Rules run last to first, so this one finds the gradients of all parts.
  tape[parts.front()].rule = [=](Tape& back, Tensor /*gradient*/) {
    std::vector<Tensor> gradients;
    for (const Tensor part : parts) {
      if (const auto gradient = back[part].gradient) gradients.push_back(*gradient);
    }
    back.add_gradient(x,
                      back.add(name + ", gradient", back.make(Form::kAsGiven, Kind::kLight, gradients, back.shape(x))));
  };
  return parts;
}

Tensor concatenate(Tape& tape, const std::string& name, const std::vector<Tensor>& parts, char letter) {
  if (parts.size() == 1) return parts.front();
  Dims shape = tape.shape(parts.front());
  dim_of(shape, letter).size = 0;
  for (const Tensor part : parts) dim_of(shape, letter).size += dim_of(tape[part].shape, letter).size;
  return tape.add(name, tape.make(Form::kAsGiven, Kind::kLight, parts, shape), [=](Tape& back, Tensor gradient) {
    for (const Tensor part : parts)
      back.add_gradient(part, add_slice(back, name + ", gradient", gradient, back.shape(part)));
  });
}

// JAX keeps the input and its square's derivative in f32, beside the result.
Tensor normalize(Tape& tape, const std::string& name, Tensor x) {
  const Tensor y =
      map(tape, name, {x, reduce(tape, name + " statistics", {x}, shape_of_rows(tape, x), kSquareAndAdd)}, kScale);
  tape[y].residuals = 1 + 2 * bytes_per_element(F32) / bytes_per_element(tape.type());
  return y;
}

Tensor log_sum_exp(Tape& tape, const std::string& name, Tensor x) {
  const Dims rows = shape_of_rows(tape, x);
  const Tensor maximum = tape.add(name + " maximum", pass_over(tape, {x}, rows, kMaximum));
  return reduce(tape, name + " total", {x, maximum}, rows, kExponential);
}

Tensor softmax(Tape& tape, const std::string& name, Tensor x) {
  return map(tape, name, {x, log_sum_exp(tape, name, x)}, kExponential);
}

Tensor permute_lanes(Tape& tape, const std::string& name, Tensor x) {
  const auto copy_of = [](const Tape& own, Tensor array) {
    Tape::Entry entry = own.make(Form::kAsGiven, Kind::kOpaque, {array}, own.shape(array));
    entry.node.work.vector_ops = 1;
    return entry;
  };
  return tape.add(name, copy_of(tape, x), [=](Tape& back, Tensor gradient) {
    back.add_gradient(x, back.add(name + ", gradient", copy_of(back, gradient)));
  });
}

}  // namespace podsim::autodiff
