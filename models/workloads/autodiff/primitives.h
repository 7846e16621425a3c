#pragma once

#include "models/workloads/autodiff/tape.h"

// The ops that blocks are made of, each with its gradient. Results are of the tape's type unless they say otherwise.
namespace podsim::autodiff {

// Some mesh axes, and the number of devices along them. With no names, it is all devices.
struct Group {
  std::vector<std::string> axes;
  int size = 1;
  bool crosses_slices = false;
};

// An array that outlives the step: weights, or a cache.
Tensor argument(Tape& tape, const std::string& name, double count, DataType type, Op::Content holds);

// An elementwise function, with this work for each element. Smaller inputs are broadcast.
Tensor map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each);

// The same, where the gradient needs none of the inputs, as for a product with constants.
Tensor linear_map(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, const Work& each);

// Repeats `x` until it has `count` numbers.
Tensor broadcast(Tape& tape, const std::string& name, Tensor x, double count);

Tensor sum(Tape& tape, const std::string& name, Tensor a, Tensor b);

// A function of the inputs' elements, summed down to `count` results.
Tensor reduce(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, double count, const Work& each);

// The gradient keeps the tape's type.
Tensor convert(Tape& tape, Tensor x, DataType type);

// `count` numbers that are computed from `x` where they are needed, and pass no gradient back: a mask, say.
Tensor derive(Tape& tape, const std::string& name, Tensor x, double count);

// Cuts `x` into consecutive parts of these counts, and joins such parts again.
std::vector<Tensor> cut(Tape& tape, const std::string& name, Tensor x, const std::vector<double>& counts);
Tensor concatenate(Tape& tape, const std::string& name, const std::vector<Tensor>& parts);

// Scales each of `rows` rows by a statistic of it.
Tensor normalize(Tape& tape, const std::string& name, Tensor x, double rows);
Tensor softmax(Tape& tape, const std::string& name, Tensor x, double rows);
Tensor log_sum_exp(Tape& tape, const std::string& name, Tensor x, double rows);

// Moves numbers within each row. XLA fuses that with nothing.
Tensor permute_lanes(Tape& tape, const std::string& name, Tensor x);

// Copies `rows` rows of `x`, in an order that `indices` gives.
Tensor take_rows(Tape& tape, const std::string& name, Tensor x, Tensor indices, double rows, double row_length);

// A matmul, a grouped matmul or a convolution. An operand that is wider than the product's type is quantised first.
// The backward pass reuses those operands, and quantises the gradient for each of its products, with their scales in
// it.
Tensor multiply(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, Op product);

// Attention as two matmuls, with all scores stored between them. The inputs are the queries, keys and values.
struct AttentionSides {
  double heads;  // Of all sequences.
  double queries;
  double keys;
  double key_dim;
  double value_dim;
};
Tensor plain_attention(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs,
                       const AttentionSides& sides);

// A kernel that is costed as `action` says. The gradients of all inputs come from one more, which reads the inputs and
// the result.
Tensor kernel(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, double count, Op action,
              std::optional<Op> backward = std::nullopt);

// Within a group of one device, a collective is its input.
Tensor all_gather(Tape& tape, const std::string& name, Tensor x, const Group& group);
Tensor reduce_scatter(Tape& tape, const std::string& name, Tensor x, const Group& group);
Tensor all_reduce(Tape& tape, const std::string& name, Tensor x, const Group& group);

// Sends `sent` numbers, and receives into a buffer of `count`.
Tensor all_to_all(Tape& tape, const std::string& name, Tensor x, const Group& group, double sent, double count);

}  // namespace podsim::autodiff
