#include <algorithm>
#include <cmath>

#include "models/workloads/transformer/layer_builder.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

// Kernels are tuned to larger blocks on longer sequences, between these sides.
constexpr double kSmallestBlock = 512;
constexpr double kLargestBlock = 2048;
constexpr double kSoftmaxOps = 8;  // For each score: scale, mask, maximum, subtract, and an exponential.

class AttentionBuilder {
 public:
  AttentionBuilder(const TransformerStep& step, const AttentionShape& shape, bool is_cross, LayerBuilder& builder)
      : step_(step),
        shape_(shape),
        builder_(builder),
        layer_(builder.layer()),
        name_(is_cross ? "cross-attention" : "attention"),
        has_new_keys_(!is_cross || !step.decodes()),
        heads_(builder.split(step.model.heads())),
        kv_heads_(builder.split(shape.kv_heads)) {}

  void run() {
    const Architecture& model = step_.model;
    model.kv_rank() > 0 ? project_latent() : project_plain();
    const double rotated = step_.tokens() * (heads_ + kv_heads_) * shape_.key_dim;
    builder_.elementwise(name_ + " positions", 2 * rotated, 6 * rotated, 1);
    if (step_.decodes()) {
      read_cache();
    } else {
      share_keys();
      step_.choice().flash_attention() ? attend_in_blocks() : attend_whole();
    }
    builder_.project(name_ + " output", heads_ * shape_.value_dim, model.d_model(), Workload::OUT_PROJ);

    const double per_feature = step_.tokens() * step_.width();
    layer_.tensor_bytes[Workload::Q] += per_feature * heads_ * shape_.key_dim;
    layer_.tensor_bytes[Workload::K] += per_feature * kv_heads_ * shape_.key_dim;
    layer_.tensor_bytes[Workload::V] += per_feature * kv_heads_ * shape_.value_dim;
    layer_.tensor_bytes[Workload::CONTEXT] += per_feature * heads_ * shape_.value_dim;
    layer_.tensor_bytes[Workload::OUT_PROJ] += per_feature * model.d_model() / step_.tensor;
    layer_.cache_bytes += cached_keys() * cached_features() * bytes_per_element(step_.choice().kv_cache());
    const double keys = step_.decodes() ? cached_keys() : shape_.keys_met(step_.work.sequence(), 0);
    layer_.attention_flops += 2 * heads_ * keys * (shape_.key_dim + shape_.value_dim);
  }

 private:
  double cached_keys() const {
    return std::ceil(static_cast<double>(shape_.window > 0 ? std::min(shape_.window, step_.work.sequence())
                                                           : step_.work.sequence()) /
                     step_.context);
  }

  double cached_features() const {
    return step_.model.kv_rank() > 0 ? step_.model.kv_rank() + step_.model.rotary_dim()
                                     : kv_heads_ * (shape_.key_dim + shape_.value_dim);
  }

  void project_plain() {
    const double d_model = step_.model.d_model();
    builder_.project(name_ + " q", d_model, heads_ * shape_.key_dim, Workload::Q);
    if (!has_new_keys_) return;
    builder_.project(name_ + " k", d_model, kv_heads_ * shape_.key_dim, Workload::K);
    if (!shape_.shares_kv) builder_.project(name_ + " v", d_model, kv_heads_ * shape_.value_dim, Workload::V);
  }

  void project_latent() {
    const Architecture& model = step_.model;
    if (model.q_rank() > 0) builder_.project(name_ + " q latent", model.d_model(), model.q_rank(), {});
    builder_.project(name_ + " q", model.q_rank() > 0 ? model.q_rank() : model.d_model(), heads_ * shape_.key_dim,
                     Workload::Q);
    builder_.project(name_ + " kv latent", model.d_model(), model.kv_rank() + model.rotary_dim(), {});
    builder_.project(name_ + " k", model.kv_rank(), heads_ * (shape_.key_dim - model.rotary_dim()), Workload::K);
    builder_.project(name_ + " v", model.kv_rank(), heads_ * shape_.value_dim, Workload::V);
  }

  // Under context parallelism each device needs the keys and values of the whole sequence.
  void share_keys() {
    if (step_.context == 1) return;
    const double size =
        step_.sequences * step_.work.sequence() * kv_heads_ * (shape_.key_dim + shape_.value_dim) * step_.width();
    builder_.add(
        {.forward = {ops::collective(name_ + " kv gather", Collective::ALL_GATHER, size, {"context"})},
         .backward = {ops::collective(name_ + " kv gradient scatter", Collective::REDUCE_SCATTER, size, {"context"})},
         .again = Piece::Again::kAlways});
  }

  // Scores, and their product with the values. `score_bytes` is what each score costs in HBM traffic.
  std::pair<Op, Op> two_products(double keys, double score_bytes) const {
    const double batch = step_.sequences * heads_;
    const double queries = batch * step_.queries() * step_.width();
    const double held = step_.sequences * kv_heads_ * step_.work.sequence() * step_.width();
    const double scores = batch * step_.queries() * keys * score_bytes;
    return {ops::matmul(name_ + " scores", {step_.queries(), static_cast<double>(shape_.key_dim), keys, batch},
                        step_.activations, queries * shape_.key_dim, held * shape_.key_dim, scores),
            ops::matmul(name_ + " values", {step_.queries(), keys, static_cast<double>(shape_.value_dim), batch},
                        step_.activations, scores, held * shape_.value_dim, queries * shape_.value_dim)};
  }

  static ops::List gradients_of(const Op& scores, const Op& values) {
    return {ops::lhs_gradient(values), ops::rhs_gradient(values), ops::lhs_gradient(scores), ops::rhs_gradient(scores)};
  }

  // Flash attention skips masked blocks and stores no scores, so its backward pass makes them again.
  void attend_in_blocks() {
    const double keys =
        shape_.keys_met(step_.work.sequence(), std::clamp(step_.work.sequence() / 4.0, kSmallestBlock, kLargestBlock));
    auto [scores, values] = two_products(keys, 0);
    for (Op* op : {&scores, &values}) {
      op->mutable_matmul()->set_kernel(Matmul::ATTENTION);
      op->mutable_matmul()->set_vector_ops(step_.tokens() * heads_ * keys * kSoftmaxOps / 2);
    }
    Piece& piece = builder_.add({.forward = {scores, values}, .backward = {scores}, .makes = Workload::CONTEXT});
    ops::append(piece.backward, gradients_of(scores, values));
  }

  void attend_whole() {
    const double count = step_.tokens() * heads_ * step_.work.sequence();
    const auto [scores, values] = two_products(step_.work.sequence(), step_.width());
    const Op softmax = ops::vector(name_ + " softmax", count * step_.width(), count * kSoftmaxOps);
    builder_.add({.forward = {scores, softmax}});
    Piece& piece =
        builder_.add({.forward = {values}, .backward = gradients_of(scores, values), .makes = Workload::CONTEXT});
    piece.backward.insert(piece.backward.begin() + 2,
                          ops::vector(name_ + " softmax, gradient", 3 * count * step_.width(), count * kSoftmaxOps));
    layer_.other_bytes += 2 * count * step_.width();
  }

  // The query heads that share a KV head are the rows of one matmul. Latent attention works on the latent itself.
  void read_cache() {
    const Architecture& model = step_.model;
    const bool is_latent = model.kv_rank() > 0;
    const double groups = is_latent ? 1 : kv_heads_;
    const double key_dim = is_latent ? cached_features() : shape_.key_dim;
    const double value_dim = is_latent ? model.kv_rank() : shape_.value_dim;
    const double batch = step_.sequences * groups;
    const double keys = cached_keys();
    const double bytes_per_feature = step_.sequences * keys * cached_features() *
                                     bytes_per_element(step_.choice().kv_cache()) / (key_dim + value_dim);
    const double queries = step_.sequences * heads_ * step_.width();
    Op scores = ops::matmul(name_ + " scores", {heads_ / groups, key_dim, keys, batch}, step_.activations,
                            queries * key_dim, bytes_per_feature * key_dim, 0);
    scores.mutable_matmul()->set_vector_ops(step_.sequences * heads_ * keys * kSoftmaxOps);
    Piece& piece = builder_.add(
        {.forward = {scores, ops::matmul(name_ + " values", {heads_ / groups, keys, value_dim, batch},
                                         step_.activations, 0, bytes_per_feature * value_dim, queries * value_dim)}});
    if (step_.context > 1)
      piece.forward.push_back(
          ops::collective(name_ + " partial sum", Collective::ALL_REDUCE, queries * value_dim, {"context"}));
  }

  const TransformerStep& step_;
  const AttentionShape& shape_;
  LayerBuilder& builder_;
  Layer& layer_;
  std::string name_;
  bool has_new_keys_;
  double heads_;  // On one device. KV heads are replicated where `tensor` exceeds them.
  double kv_heads_;
};

}  // namespace

void add_attention(const TransformerStep& step, const AttentionShape& shape, bool is_cross, LayerBuilder& builder) {
  AttentionBuilder(step, shape, is_cross, builder).run();
}

}  // namespace podsim
