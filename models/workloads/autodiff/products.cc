#include <algorithm>
#include <array>
#include <numeric>

#include "models/chips/data_type.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/primitives.h"

namespace podsim::autodiff {
namespace {

template <typename Sides>
double product_of(const Sides& sides) {
  return std::accumulate(sides.begin(), sides.end(), 1.0, std::multiplies<double>());
}

DataType type_of(const Op& op) {
  return op.has_matmul()        ? op.matmul().dtype()
         : op.has_convolution() ? op.convolution().dtype()
                                : op.grouped_matmul().dtype();
}

double result_count(const Op& op) {
  const Matmul& matmul = op.matmul();
  const Convolution& convolution = op.convolution();
  if (op.has_matmul()) return product_of(std::array{matmul.batch(), matmul.m(), matmul.n()});
  if (op.has_convolution())
    return product_of(convolution.output()) * product_of(std::array{convolution.batch(), convolution.out_channels()});
  return product_of(std::array{op.grouped_matmul().rows(), op.grouped_matmul().n()});
}

template <typename Product>
void swap_k_and_n(Product& product) {
  const std::int64_t k = product.k();
  product.set_k(product.n());
  product.set_n(k);
}

Op lhs_gradient(Op op) {
  if (op.has_matmul()) swap_k_and_n(*op.mutable_matmul());
  if (op.has_grouped_matmul()) {
    swap_k_and_n(*op.mutable_grouped_matmul());
    op.mutable_grouped_matmul()->set_pass(GroupedMatmul::INPUT_GRADIENT);
  }
  if (op.has_convolution()) {
    Convolution& convolution = *op.mutable_convolution();
    const std::int64_t inputs = convolution.in_channels();
    convolution.set_in_channels(convolution.out_channels());
    convolution.set_out_channels(inputs);
  }
  return op;
}

Op rhs_gradient(Op op) {
  if (op.has_convolution()) {
    const Convolution& own = op.convolution();
    const auto groups = static_cast<double>(own.groups());
    return ops::matmul("",
                       {product_of(own.window()) * static_cast<double>(own.in_channels()) / groups,
                        product_of(own.output()) * static_cast<double>(own.batch()),
                        static_cast<double>(own.out_channels()) / groups, groups},
                       own.dtype());
  }
  if (op.has_grouped_matmul()) {
    op.mutable_grouped_matmul()->set_pass(GroupedMatmul::WEIGHT_GRADIENT);
    op.mutable_grouped_matmul()->clear_rhs_dtype();
    return op;
  }
  Matmul& matmul = *op.mutable_matmul();
  const std::int64_t m = matmul.m();
  matmul.set_m(matmul.k());
  matmul.set_k(m);
  matmul.clear_rhs_dtype();
  return op;
}

// One pass finds the scales, and another divides by them, clips and rounds. Frozen weights were quantised beforehand.
Tensor quantised(Tape& tape, const std::string& name, Tensor x, DataType type) {
  const double count = tape.count(x);
  const double bytes = count * bytes_per_element(type);
  const bool is_frozen = tape[x].node.holds == Op::WEIGHTS && !tape.trains();
  if (bytes >= tape.bytes(x) || bytes_per_element(type) >= bytes_per_element(tape.type()) || is_frozen) return x;
  Node scales = tape.make(Kind::kReduce, {x}, 1);
  scales.work.vector_ops = 3 * count;
  Node narrow = tape.make(Kind::kLight, {x, tape.add(name + " scales", std::move(scales))}, count);
  narrow.work.vector_ops = 5 * count;
  narrow.bytes = bytes;
  narrow.is_stored = true;
  narrow.holds = tape[x].node.holds;
  return tape.add(name + " quantise", std::move(narrow));
}

Tensor add_product(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, Op op, double count) {
  const DataType type = type_of(op);
  Node node = tape.make(op.has_grouped_matmul() ? Kind::kOpaque : Kind::kMatmul,
                        {quantised(tape, name, lhs, type), quantised(tape, name, rhs, type)}, count);
  node.action = std::make_shared<const Op>(std::move(op));
  return tape.add(name, std::move(node));
}

Tensor add_row_copy(Tape& tape, const std::string& name, Tensor x, Tensor indices, double rows, double row_length) {
  Node node = tape.make(Kind::kOpaque, {x, indices}, rows * row_length);
  Op op;
  Compute& copy = *op.mutable_compute();
  copy.set_bytes(ops::whole(2 * node.bytes));
  copy.set_written_bytes(ops::whole(node.bytes));
  copy.set_pieces(ops::whole(rows));
  copy.set_gathered(true);
  node.action = std::make_shared<const Op>(std::move(op));
  return tape.add(name, std::move(node));
}

}  // namespace

Tensor multiply(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, Op product) {
  // A grouped matmul's buffer may have more rows than are live.
  const GroupedMatmul& grouped = product.grouped_matmul();
  const double count = product.has_grouped_matmul()
                           ? tape.count(lhs) / static_cast<double>(grouped.k()) * static_cast<double>(grouped.n())
                           : result_count(product);
  const Tensor narrow_lhs = quantised(tape, name, lhs, type_of(product));
  const Tensor narrow_rhs = quantised(tape, name, rhs, type_of(product));
  const Tensor result = add_product(tape, name, narrow_lhs, narrow_rhs, std::move(product), count);
  if (!tape.trains()) return result;
  tape[result].rule = [=](Tape& back, Tensor gradient) {
    const std::shared_ptr<const Op> forward = back[result].node.action;
    const std::string of_rhs = back[rhs].node.holds == Op::WEIGHTS ? ", weight gradient" : ", second gradient";
    back.add_gradient(lhs, add_product(back, name + ", input gradient", gradient, narrow_rhs, lhs_gradient(*forward),
                                       back.count(lhs)));
    back.add_gradient(rhs,
                      add_product(back, name + of_rhs, narrow_lhs, gradient, rhs_gradient(*forward), back.count(rhs)));
  };
  return result;
}

Tensor plain_attention(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs,
                       const AttentionSides& sides) {
  const auto [heads, queries, keys, key_dim, value_dim] = sides;
  const Tensor scores = multiply(tape, name + " scores", inputs[0], inputs[1],
                                 ops::matmul("", {queries, key_dim, keys, heads}, tape.type()));
  return multiply(tape, name + " values", softmax(tape, name + " softmax", scores, heads * queries), inputs[2],
                  ops::matmul("", {queries, keys, value_dim, heads}, tape.type()));
}

// The gradient's rows go back to their places. Where a row was copied several times, its copies are then summed.
Tensor take_rows(Tape& tape, const std::string& name, Tensor x, Tensor indices, double rows, double row_length) {
  const Tensor result = add_row_copy(tape, name, x, indices, rows, row_length);
  tape[result].rule = [=](Tape& back, Tensor gradient) {
    Tensor returned = add_row_copy(back, name + ", gradient", gradient, indices, rows, row_length);
    if (back.count(returned) != back.count(x)) {
      Node total =
          back.make(back.count(returned) > back.count(x) ? Kind::kReduce : Kind::kLight, {returned}, back.count(x));
      total.work.vector_ops = 2 * back.count(returned);
      returned = back.add(name + ", gradient sum", std::move(total));
    }
    back.add_gradient(x, returned);
  };
  return result;
}

Tensor kernel(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, double count, Op action,
              std::optional<Op> backward) {
  Node node = tape.make(Kind::kOpaque, inputs, count);
  node.action = std::make_shared<const Op>(std::move(action));
  const Tensor result = tape.add(name, std::move(node));
  if (!backward || !tape.trains()) return result;
  tape[result].rule = [=, op = std::make_shared<const Op>(std::move(*backward))](Tape& back, Tensor gradient) {
    Node all = back.make(Kind::kOpaque, inputs, 0);
    all.inputs.insert(all.inputs.end(), {result, gradient});
    all.action = op;
    const Tensor gradients = back.add(name + ", gradient", std::move(all));
    std::vector<Tensor> parts;
    parts.reserve(inputs.size());
    for (const Tensor input : inputs)
      parts.push_back(
          back.add(back.name_of(input) + ", gradient", back.make(Kind::kPart, {gradients}, back.count(input))));
    for (std::size_t i = 0; i < inputs.size(); ++i) back.add_gradient(inputs[i], parts[i]);
  };
  return result;
}

}  // namespace podsim::autodiff
