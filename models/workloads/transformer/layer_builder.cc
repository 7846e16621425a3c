#include "models/workloads/transformer/layer_builder.h"

#include <algorithm>
#include <cmath>

namespace podsim {

double LayerBuilder::split(double side) const { return std::ceil(side / step_.tensor); }

Piece& LayerBuilder::project(const std::string& name, double k, double n, Tensor makes) {
  const double m = step_.tokens();
  layer_.weights += k * n;
  layer_.active_weights += k * n;
  layer_.largest_weights = std::max(layer_.largest_weights, k * n);
  return add_weights(ops::matmul(name, {m, k, n}, step_.choice().precision(), m * k * step_.width(),
                                 k * n * step_.weight_width(), m * n * step_.width()),
                     makes);
}

Piece& LayerBuilder::project_experts(const std::string& name, double active, double rows, double k, double n,
                                     Tensor makes) {
  const double held = k * n * step_.model.experts() / step_.expert;
  layer_.expert_weights += held;
  layer_.active_weights += k * n * step_.model.experts_per_token() *
                           (step_.choice().has_capacity_factor() ? std::min(1.0, step_.choice().capacity_factor()) : 1);
  layer_.largest_weights = std::max(layer_.largest_weights, held);
  Op op = ops::matmul(name, {rows, k, n, active}, step_.choice().precision(), active * rows * k * step_.width(),
                      active * k * n * step_.weight_width(), active * rows * n * step_.width());
  if (!step_.choice().has_capacity_factor()) op.mutable_matmul()->set_kernel(Matmul::GROUPED);
  return add_weights(std::move(op), makes);
}

Piece& LayerBuilder::add_weights(Op forward, Tensor makes) {
  const Matmul& matmul = forward.matmul();
  Piece piece{.makes = makes};
  // Training in a narrow type scales each operand afresh: one pass finds its range, and the matmul converts it.
  if (step_.trains() && bytes_per_element(matmul.dtype()) < step_.width()) {
    const auto scale = [&](std::int64_t bytes) {
      return ops::vector(forward.name() + ", scale", static_cast<double>(bytes), 2 * static_cast<double>(bytes));
    };
    piece.forward.push_back(scale(matmul.lhs_bytes() + matmul.rhs_bytes()));
    piece.backward.push_back(scale(matmul.out_bytes()));
  }
  piece.forward.push_back(forward);
  if (!step_.trains()) return add(std::move(piece));

  piece.backward.push_back(ops::lhs_gradient(forward));
  if (!step_.work.has_lora_rank()) {
    piece.backward.push_back(ops::rhs_gradient(forward));
  } else if (matmul.batch() == 1) {  // Routed experts get no adapters.
    const auto m = static_cast<double>(matmul.m());
    const double rank = step_.work.lora_rank();
    for (const ops::Sides sides :
         {ops::Sides{m, static_cast<double>(matmul.k()), rank}, ops::Sides{m, rank, static_cast<double>(matmul.n())}}) {
      const Op adapter = ops::matmul(forward.name() + " adapter", sides, step_.activations);
      piece.forward.push_back(adapter);
      ops::append(piece.backward, {ops::lhs_gradient(adapter), ops::rhs_gradient(adapter)});
      layer_.adapters += sides.k * sides.n;
    }
  }
  return add(std::move(piece));
}

Piece& LayerBuilder::elementwise(const std::string& name, double accesses, double vector_ops, double backward,
                                 Tensor makes) {
  const double bytes = accesses * step_.width();
  return add({.forward = {ops::vector(name, bytes, vector_ops)},
              .backward = {ops::vector(name + ", gradient", backward * bytes, backward * vector_ops)},
              .makes = makes});
}

void LayerBuilder::enter_block(const std::string& name) {
  const double elements = step_.tokens() * step_.model.d_model();
  const auto exchange = [&](const char* what, Collective::Kind kind) {
    return ops::collective(name + what, kind, elements * step_.width(), {"tensor"});
  };
  if (step_.tensor > 1 && step_.decodes()) add({.forward = {exchange(" input sum", Collective::ALL_REDUCE)}});
  const double own = step_.decodes() ? elements : elements / step_.tensor;
  elementwise(name + " norm", 2 * own, 6 * own, 2.5);
  layer_.other_bytes += own * step_.width();
  if (step_.tensor == 1 || step_.decodes()) return;
  add({.forward = {exchange(" input gather", Collective::ALL_GATHER)},
       .backward = {exchange(" input gradient scatter", Collective::REDUCE_SCATTER)},
       .again = Piece::Again::kAlways});
}

void LayerBuilder::leave_block(const std::string& name, Tensor makes) {
  if (step_.tensor == 1 || step_.decodes()) return;
  const double size = step_.tokens() * step_.model.d_model() * step_.width();
  add({.forward = {ops::collective(name + " output scatter", Collective::REDUCE_SCATTER, size, {"tensor"})},
       .backward = {ops::collective(name + " output gradient gather", Collective::ALL_GATHER, size, {"tensor"})},
       .again = makes ? Piece::Again::kUnlessSaved : Piece::Again::kNever,
       .makes = makes});
}

}  // namespace podsim
