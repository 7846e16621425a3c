#include "models/kernels/kernels.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/manual.h"

namespace podsim::autodiff {
namespace {

DataType type_of(const Op& op) {
  return op.has_matmul()        ? op.matmul().dtype()
         : op.has_convolution() ? op.convolution().dtype()
                                : op.grouped_matmul().dtype();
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
    const double groups = real(own.groups());
    return ops::matmul("",
                       {volume(own.window()) * real(own.in_channels()) / groups,
                        volume(own.output()) * real(own.batch()), real(own.out_channels()) / groups, groups},
                       own.dtype());
  }
  if (op.has_grouped_matmul()) {
    op.mutable_grouped_matmul()->set_pass(GroupedMatmul::WEIGHT_GRADIENT);
    return op;
  }
  Matmul& matmul = *op.mutable_matmul();
  const std::int64_t m = matmul.m();
  matmul.set_m(matmul.k());
  matmul.set_k(m);
  return op;
}

// The forward product and its two gradients. Without their ops, the partitioner derives them from the shapes.
Tensor add_products(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, const Dims& result, DataType precision,
                    const std::shared_ptr<const Products>& products) {
  const auto add = [=](Tape& own, const std::string& suffix, std::vector<Tensor> operands, const Dims& shape,
                       const Op Products::*op) {
    const bool is_grouped = products && products->forward.has_grouped_matmul();
    Tape::Entry entry = own.make(Form::kEinsum, is_grouped ? Kind::kOpaque : Kind::kMatmul, std::move(operands), shape);
    entry.precision = precision;
    if (products) entry.node.action = {products, &(*products.*op)};
    return own.add(name + suffix, std::move(entry));
  };
  const Tensor product = add(tape, "", {lhs, rhs}, result, &Products::forward);
  if (!tape.trains()) return product;
  tape[product].rule = [=](Tape& back, Tensor gradient) {
    const char* of_rhs = back[rhs].node.holds == Op::WEIGHTS ? ", weight gradient" : ", second gradient";
    back.add_gradient(lhs, add(back, ", input gradient", {gradient, rhs}, back.shape(lhs), &Products::input_gradient));
    back.add_gradient(rhs, add(back, of_rhs, {lhs, gradient}, back.shape(rhs), &Products::weight_gradient));
  };
  return product;
}

}  // namespace

Tensor einsum(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, const Dims& result, DataType precision) {
  return add_products(tape, name, lhs, rhs, result, precision, nullptr);
}

Products::Products(const Op& product)
    : forward(product), input_gradient(lhs_gradient(product)), weight_gradient(rhs_gradient(product)) {}

Tensor multiply(Tape& tape, const std::string& name, Tensor lhs, Tensor rhs, const Dims& result, Products products) {
  const DataType precision = type_of(products.forward);
  return add_products(tape, name, lhs, rhs, result, precision, std::make_shared<const Products>(std::move(products)));
}

// Query heads that share their keys are further rows of one product.
Tensor plain_attention(Tape& tape, const std::string& name, const std::vector<Tensor>& inputs, double batch) {
  const auto by_heads = [&](Tensor x, char tokens, char features) {
    const double size = tape.shape(x).back().size;
    return reshape(tape, x, {{'h', batch}, {tokens, tape.count(x) / batch / size}, {features, size}});
  };
  const Tensor queries = by_heads(inputs[0], 's', 'k');
  const Tensor keys = by_heads(inputs[1], 't', 'k');
  const Tensor values = by_heads(inputs[2], 't', 'v');
  const Dims q = tape.shape(queries);
  const Dims v = tape.shape(values);
  const Tensor scores = einsum(tape, name + " scores", queries, keys, {q[0], q[1], v[1]}, tape.type());
  return einsum(tape, name + " values", softmax(tape, name + " softmax", scores), values, {q[0], q[1], v[2]},
                tape.type());
}

Tensor take_rows(Tape& tape, const std::string& name, Tensor table, Tensor indices, const Dims& result,
                 bool sums_at_once) {
  return tape.add(
      name, tape.make(Form::kLookUp, Kind::kOpaque, {table, indices}, result), [=](Tape& back, Tensor gradient) {
        Tape::Entry scatter = back.make(Form::kScatter, Kind::kOpaque, {gradient, indices}, back.shape(table));
        scatter.sums_at_once = sums_at_once;
        back.add_gradient(table, back.add(name + ", gradient", scatter));
      });
}

}  // namespace podsim::autodiff
