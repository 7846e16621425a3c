#include "models/program/ops.h"

#include <cmath>
#include <iterator>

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

Op matmul(const std::string& name, const Sides& sides, DataType type, double lhs_bytes, double rhs_bytes,
          double out_bytes) {
  Op op = matmul(name, sides, type);
  op.mutable_matmul()->set_lhs_bytes(whole(lhs_bytes));
  op.mutable_matmul()->set_rhs_bytes(whole(rhs_bytes));
  op.mutable_matmul()->set_out_bytes(whole(out_bytes));
  return op;
}

Op lhs_gradient(const Op& forward) {
  Op op = forward;
  op.set_name(forward.name() + ", input gradient");
  const Matmul& from = forward.matmul();
  Matmul& matmul = *op.mutable_matmul();
  matmul.set_k(from.n());
  matmul.set_n(from.k());
  if (from.has_lhs_bytes()) {
    matmul.set_lhs_bytes(from.out_bytes());
    matmul.set_out_bytes(from.lhs_bytes());
  }
  return op;
}

Op rhs_gradient(const Op& forward) {
  Op op = forward;
  op.set_name(forward.name() + ", weight gradient");
  const Matmul& from = forward.matmul();
  Matmul& matmul = *op.mutable_matmul();
  matmul.set_m(from.k());
  matmul.set_k(from.m());
  if (from.has_lhs_bytes()) {
    matmul.set_rhs_bytes(from.out_bytes());
    matmul.set_out_bytes(from.rhs_bytes());
  }
  return op;
}

Op rows_of(const Op& forward, double share) {
  Op op = forward;
  Matmul& matmul = *op.mutable_matmul();
  const auto scaled = [&](std::int64_t value) { return whole(static_cast<double>(value) * share); };
  matmul.set_m(scaled(matmul.m()));
  matmul.set_flops(matmul.flops() * share);
  matmul.set_lhs_bytes(scaled(matmul.lhs_bytes()));
  matmul.set_out_bytes(scaled(matmul.out_bytes()));
  return op;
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

Op free(const std::string& name) {
  Op op;
  op.set_free(name);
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

void append(List& list, List more) {
  list.insert(list.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

void append(Program& program, List list) {
  for (Op& op : list) *program.add_ops() = std::move(op);
}

}  // namespace podsim::ops
