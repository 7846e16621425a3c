#pragma once

#include "models/workloads/autodiff/tape.h"

// The ops on whole arrays that blocks are made of, each with its gradient. Results are of the tape's type unless they
// say otherwise.
namespace podsim::autodiff {

// An array that outlives the step: weights, or a cache.
Tensor argument(Tape& tape, const std::string& name, const Dims& shape, DataType type, Op::Content holds);

// An elementwise function, with this work for each element. Further inputs are broadcast to the first.
Tensor map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each);

// The same, where the gradient needs none of the inputs, as for a product with constants.
Tensor linear_map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each);

// Repeats `x` until it has this shape.
Tensor broadcast(Tape& tape, const std::string& name, Tensor x, const Dims& shape);

Tensor sum(Tape& tape, const std::string& name, Tensor a, Tensor b);

// A function of the inputs' elements, summed down to this shape if it is smaller.
Tensor reduce(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Dims& shape,
              const Work& each);

// The gradient keeps the tape's type.
Tensor convert(Tape& tape, Tensor x, DataType type);

// Numbers that are computed from `x` where they are needed, and pass no gradient back: a mask, say.
Tensor derive(Tape& tape, const std::string& name, Tensor x, const Dims& shape);

// Cuts `x` along a dimension into parts of these sizes, and joins such parts again.
std::vector<Tensor> cut(Tape& tape, const std::string& name, Tensor x, char letter, const std::vector<double>& sizes);
Tensor concatenate(Tape& tape, const std::string& name, const std::vector<Tensor>& parts, char letter);

// These three work along the last dimension.
Tensor normalize(Tape& tape, const std::string& name, Tensor x);
Tensor softmax(Tape& tape, const std::string& name, Tensor x);
Tensor log_sum_exp(Tape& tape, const std::string& name, Tensor x);

// Moves numbers within each row. XLA fuses that with nothing.
Tensor permute_lanes(Tape& tape, const std::string& name, Tensor x);

// Multiplies, and sums over the letters that the result lacks.
Tensor einsum(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, const Dims& result, DataType precision);

// Copies the rows of a table that `indices` pick. XLA sums the table's gradient over one group of axes after another,
// which with `sums_at_once` is one reduce-scatter.
Tensor take_rows(Tape& tape, const std::string& name, Tensor table, Tensor indices, const Dims& result,
                 bool sums_at_once = false);

}  // namespace podsim::autodiff
