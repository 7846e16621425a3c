#include "models/program/ops.h"

#include <cmath>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim::ops {
namespace {

Op named(const std::string& name) {
  Op op;
  op.set_name(name);
  return op;
}

}  // namespace

std::int64_t whole(double value) {
  if (value <= static_cast<double>(kLargestSize)) return static_cast<std::int64_t>(std::ceil(value * (1 - 1e-15)));
  throw InputError("", "an array of this workload is past the limit of 1 EiB", "check its batch, lengths and widths");
}

Op matmul(const std::string& name, const Sides& sides, DataType type) {
  Op op = named(name);
  Matmul& matmul = *op.mutable_matmul();
  matmul.set_m(whole(sides.m));
  matmul.set_k(whole(sides.k));
  matmul.set_n(whole(sides.n));
  if (sides.batch != 1) matmul.set_batch(whole(sides.batch));
  matmul.set_dtype(type);
  matmul.set_flops(2 * sides.batch * sides.m * sides.k * sides.n);
  return op;
}

Op convolution(const ConvolutionShape& shape, DataType type) {
  Op op;
  Convolution& convolution = *op.mutable_convolution();
  convolution.set_batch(whole(shape.batch));
  double taps = shape.batch;
  for (std::size_t axis = 0; axis < shape.sides.size(); ++axis) {
    taps *= shape.sides[axis] * shape.window[axis];
    convolution.add_output(whole(shape.sides[axis]));
    convolution.add_window(shape.window[axis]);
    convolution.add_stride(shape.stride);
  }
  convolution.set_in_channels(whole(shape.inputs));
  convolution.set_out_channels(whole(shape.outputs));
  convolution.set_groups(shape.groups);
  convolution.set_dtype(type);
  convolution.set_flops(2 * taps * shape.inputs / shape.groups * shape.outputs);
  return op;
}

void mask_causally(Attention& attention) {
  attention.set_causal(true);
  const auto keys = static_cast<double>(attention.keys());
  if (attention.queries() < attention.keys())
    attention.set_density((keys + 1) / (2 * keys + 1 - static_cast<double>(attention.queries())));
}

Op vector(const std::string& name, double bytes, double vector_ops) {
  Op op = named(name);
  op.mutable_compute()->set_bytes(whole(bytes));
  op.mutable_compute()->set_vector_ops(vector_ops);
  return op;
}

Op collective(const std::string& name, Collective::Kind kind, double size, const std::vector<std::string>& axes) {
  Op op = named(name);
  op.mutable_collective()->set_kind(kind);
  op.mutable_collective()->set_size(whole(size));
  for (const std::string& axis : axes) op.mutable_collective()->add_axes(axis);
  return op;
}

Op allocate(const std::string& name, double bytes, Op::Content content) {
  Op op = named(name);
  op.set_allocate(whole(bytes));
  op.set_holds(content);
  return op;
}

Op repeat(std::int64_t times, List body) {
  Op op;
  op.mutable_repeat()->set_times(times);
  for (Op& inner : body) *op.mutable_repeat()->add_ops() = std::move(inner);
  return op;
}

Op wait_for(const std::vector<std::string>& names) {
  Op op;
  op.set_label("wait for " + join(names));
  op.set_delay(0);
  for (const std::string& name : names) op.add_after(name);
  return op;
}

Op async(Op op) {
  op.set_async(true);
  return op;
}

}  // namespace podsim::ops
