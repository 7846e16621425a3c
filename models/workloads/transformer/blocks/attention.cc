#include <algorithm>
#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"
#include "models/workloads/transformer/blocks/paged_attention.h"

namespace podsim {
namespace {

class AttentionBlock {
 public:
  AttentionBlock(LayerBuilder& builder, const AttentionShape& shape, bool is_cross)
      : builder_(builder),
        tape_(builder.tape()),
        step_(builder.step()),
        model_(step_.model),
        shape_(shape),
        name_(is_cross ? "cross-attention" : "attention"),
        has_new_keys_(!is_cross || !step_.decodes()),
        heads_(builder.split(model_.heads())),
        kv_heads_(builder.split(shape.kv_heads)) {}

  Tensor run(Tensor x) {
    const AttentionInputs inputs = model_.kv_rank() > 0 ? project_latent(x) : project_plain(x);
    builder_.save(inputs.queries, TransformerWorkload::Q);
    builder_.save(inputs.keys, TransformerWorkload::K);
    builder_.save(inputs.values, TransformerWorkload::V);
    const double cached_bytes = cached_keys() * cache_bytes_per_token(step_, shape_);
    const double keys = step_.decodes() ? cached_keys() : shape_.keys_met(step_.work.sequence());
    builder_.layer().cache_bytes += cached_bytes;
    builder_.layer().attention_flops += 2 * heads_ * keys * (shape_.key_dim + shape_.value_dim);
    if (step_.work.phase() == TransformerWorkload::PREFILL) write_cache(inputs, step_.sequences * cached_bytes);
    const Tensor context = step_.decodes() ? attend_to_cache(inputs) : attend_to_sequence(builder_, inputs, shape_);
    return builder_.project(name_ + " output", context, heads_ * shape_.value_dim, model_.d_model());
  }

 private:
  double cached_keys() const {
    const double sequence = step_.work.sequence();
    return std::ceil((shape_.window > 0 ? std::min<double>(shape_.window, sequence) : sequence) / step_.context);
  }

  // After any norm comes the rotary embedding: x cos + (x with its halves swapped) sin.
  Tensor rotate(const std::string& name, Tensor x) {
    if (model_.qk_norm()) x = autodiff::normalize(tape_, name + " norm", x, tape_.count(x) / shape_.key_dim);
    const Tensor swapped = autodiff::permute_lanes(tape_, name + " half swap", x);
    return autodiff::linear_map(tape_, name + " positions", {x, swapped}, {.vector_ops = 6});
  }

  AttentionInputs project_plain(Tensor x) {
    const auto project = [&](const char* part, double n) {
      return builder_.project(name_ + part, x, model_.d_model(), n);
    };
    const Tensor queries = rotate(name_ + " q", project(" q", heads_ * shape_.key_dim));
    if (!has_new_keys_) return {name_, queries, queries, queries, heads_, kv_heads_};
    const Tensor plain_keys = project(" k", kv_heads_ * shape_.key_dim);
    const Tensor keys = rotate(name_ + " k", plain_keys);
    return {name_,  queries,  keys, shape_.shares_kv ? plain_keys : project(" v", kv_heads_ * shape_.value_dim),
            heads_, kv_heads_};
  }

  // Only a small part of each head is rotated, but the parts are then joined in a pass over the whole.
  AttentionInputs project_latent(Tensor x) {
    const double d_model = model_.d_model();
    const double q_rank = model_.q_rank() > 0 ? model_.q_rank() : d_model;
    const double kv_rank = model_.kv_rank();
    const auto compress = [&](const std::string& name, double rank) {
      return autodiff::normalize(tape_, name + " norm", builder_.project(name, x, d_model, rank), step_.tokens());
    };
    const auto join = [&](const std::string& name, Tensor part) {
      return autodiff::permute_lanes(tape_, name + " positions", part);
    };
    const Tensor q_latent = model_.q_rank() > 0 ? compress(name_ + " q latent", q_rank) : x;
    const Tensor queries =
        join(name_ + " q", builder_.project(name_ + " q", q_latent, q_rank, heads_ * shape_.key_dim));
    const Tensor latent = compress(name_ + " kv latent", kv_rank);
    const Tensor unrotated =
        builder_.project(name_ + " k", latent, kv_rank, heads_ * (shape_.key_dim - model_.rotary_dim()));
    std::vector<Tensor> key_parts = {unrotated};
    if (model_.rotary_dim() > 0)
      key_parts.push_back(builder_.project(name_ + " k rotary", x, d_model, model_.rotary_dim()));
    const Tensor keys = autodiff::reduce(tape_, name_ + " k positions", key_parts,
                                         step_.tokens() * heads_ * shape_.key_dim, {.vector_ops = 1});
    return {name_,  queries, keys, builder_.project(name_ + " v", latent, kv_rank, heads_ * shape_.value_dim),
            heads_, heads_};
  }

  void write_cache(const AttentionInputs& inputs, double bytes) {
    Op copy = ops::vector("", 2 * bytes, 0);
    copy.mutable_compute()->set_written_bytes(ops::whole(bytes));
    tape_[autodiff::kernel(tape_, name_ + " cache write", {inputs.keys, inputs.values}, 0, std::move(copy))]
        .has_effect = true;
  }

  // Each device of `context` holds a part of every cache, and so must see all queries.
  Tensor attend_to_cache(const AttentionInputs& inputs) {
    const autodiff::Group context = step_.group({"context"});
    const auto attend = [&](Tensor queries, double tokens, Op op) {
      return autodiff::kernel(tape_, name_, {queries, inputs.keys, inputs.values}, tokens * heads_ * shape_.value_dim,
                              std::move(op));
    };
    if (step_.ragged) {
      const Tensor queries = autodiff::all_gather(tape_, name_ + " q", inputs.queries, context);
      const Op op = ragged_attention(step_, shape_, step_.ragged->sequences);
      return autodiff::reduce_scatter(tape_, name_ + " partial", attend(queries, step_.tokens() * context.size, op),
                                      context);
    }
    Op op = paged_attention(step_, shape_, true);
    op.mutable_attention()->set_batch(ops::whole(step_.sequences));
    op.mutable_attention()->set_queries(1);
    op.mutable_attention()->set_keys(ops::whole(cached_keys()));
    return autodiff::all_reduce(tape_, name_ + " partial", attend(inputs.queries, step_.sequences, op), context);
  }

  LayerBuilder& builder_;
  autodiff::Tape& tape_;
  const TransformerStep& step_;
  const Architecture& model_;
  const AttentionShape& shape_;
  std::string name_;
  bool has_new_keys_;
  double heads_;  // On one device. KV heads are replicated where `tensor` exceeds them.
  double kv_heads_;
};

}  // namespace

Tensor attention_block(LayerBuilder& builder, Tensor x, const AttentionShape& shape, bool is_cross) {
  return AttentionBlock(builder, shape, is_cross).run(x);
}

}  // namespace podsim
