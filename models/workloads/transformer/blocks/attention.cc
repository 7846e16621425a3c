#include <algorithm>
#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"
#include "models/workloads/transformer/blocks/paged_attention.h"

namespace podsim {
namespace {

class AttentionBlock {
 public:
  AttentionBlock(LayerBuilder& builder, Block block, const LayerKind& kind)
      : builder_(builder),
        tape_(builder.tape()),
        step_(builder.step()),
        model_(step_.model),
        block_(block),
        kind_(kind),
        shape_(attention_of(step_, block, kind.in_encoder)),
        name_(is_cross() ? "cross-attention" : "attention"),
        heads_(builder.split(model_.heads())),
        kv_heads_(builder.split(shape_.kv_heads)) {}

  Tensor run(Tensor x) {
    const AttentionInputs inputs = model_.kv_rank() > 0 ? project_latent(x) : project_plain(x);
    builder_.save(inputs.queries, TransformerWorkload::Q);
    builder_.save(inputs.keys, TransformerWorkload::K);
    builder_.save(inputs.values, TransformerWorkload::V);
    const double cached_bytes = borrows_kv() ? 0 : keys_held(!shape_.is_sparse) * cache_bytes_per_token(step_, shape_);
    const double keys = step_.decodes() ? keys_held(true) : shape_.keys_met(sequence());
    Layer& layer = builder_.layer();
    layer.cache_bytes += cached_bytes;
    layer.attention_flops += 2 * heads_ * keys * (shape_.key_dim + shape_.value_dim);
    layer.sequence_kernels.push_back({block_});
    if (step_.work.phase() == TransformerWorkload::PREFILL && cached_bytes > 0)
      write_cache(inputs, step_.sequences * cached_bytes);

    const double width = heads_ * shape_.value_dim;
    Tensor context = attend(inputs);
    if (model_.attention_gate()) {
      const Tensor gate =
          builder_.save(builder_.project(name_ + " gate", x, model_.d_model(), width), TransformerWorkload::Q);
      context = autodiff::map(tape_, name_ + " gating", {context, gate}, {.vector_ops = 4, .transcendentals = 2});
    }
    return builder_.project(name_ + " output", context, width, model_.d_model());
  }

 private:
  bool is_cross() const { return block_ == Architecture::CROSS_ATTENTION; }
  bool reads_text() const { return is_cross() && step_.text_tokens; }
  bool borrows_kv() const { return kind_.borrows_kv && !is_cross(); }
  double sequence() const {
    return is_cross() ? step_.text_tokens.value_or(step_.work.sequence()) : step_.work.sequence();
  }

  double keys_held(bool within_window) const {
    const bool is_cut = within_window && shape_.window > 0;
    return std::ceil((is_cut ? std::min<double>(shape_.window, sequence()) : sequence()) / step_.context);
  }

  Tensor attend(const AttentionInputs& inputs) {
    if (step_.decodes()) return attend_to_cache(inputs);
    if (!reads_text()) return attend_to_sequence(builder_, inputs, shape_);
    return builder_.save(attend_locally(builder_, inputs, shape_, step_.queries(), sequence()),
                         TransformerWorkload::CONTEXT);
  }

  void index(Tensor x, Tensor latent) {
    if (shape_.is_sparse && !kind_.reuses_index) pick_keys(builder_, x, latent);
  }

  AttentionInputs project_plain(Tensor x) {
    const auto project = [&](const char* part, Tensor from, double n) {
      return builder_.project(name_ + part, from, model_.d_model(), n);
    };
    index(x, x);
    const Tensor queries =
        rotate_heads(builder_, name_ + " q", project(" q", x, heads_ * shape_.key_dim), shape_.key_dim);
    if (step_.decodes() && (is_cross() || borrows_kv())) return {name_, queries, queries, queries, heads_, kv_heads_};
    // Keys that come from outside the layer are read from a buffer of their size.
    const auto given = [&](const char* part, double count) {
      return autodiff::derive(tape_, name_ + part, autodiff::Tape::input(), count);
    };
    if (borrows_kv()) {
      return {name_,
              queries,
              given(" shared k", step_.tokens() * kv_heads_ * shape_.key_dim),
              given(" shared v", step_.tokens() * kv_heads_ * shape_.value_dim),
              heads_,
              kv_heads_};
    }
    const Tensor source = reads_text() ? given(" text", step_.sequences * sequence() * model_.d_model()) : x;
    const Tensor plain_keys = project(" k", source, kv_heads_ * shape_.key_dim);
    const Tensor keys = rotate_heads(builder_, name_ + " k", plain_keys, shape_.key_dim);
    const Tensor values = shape_.shares_kv ? plain_keys : project(" v", source, kv_heads_ * shape_.value_dim);
    return {name_, queries, keys, values, heads_, kv_heads_};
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
    index(x, q_latent);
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
    const autodiff::Group context = step_.context_group();
    const auto run_kernel = [&](Tensor queries, double tokens, Op op) {
      return autodiff::kernel(tape_, name_, {queries, inputs.keys, inputs.values}, tokens * heads_ * shape_.value_dim,
                              std::move(op));
    };
    if (step_.ragged) {
      const Tensor queries = autodiff::all_gather(tape_, name_ + " q", inputs.queries, context);
      const Op op = ragged_attention(step_, shape_, step_.ragged->sequences);
      return autodiff::reduce_scatter(tape_, name_ + " partial", run_kernel(queries, step_.tokens() * context.size, op),
                                      context);
    }
    Op op = paged_attention(step_, shape_, true);
    op.mutable_attention()->set_batch(ops::whole(step_.sequences));
    op.mutable_attention()->set_queries(1);
    op.mutable_attention()->set_keys(ops::whole(keys_held(true)));
    return autodiff::all_reduce(tape_, name_ + " partial", run_kernel(inputs.queries, step_.sequences, op), context);
  }

  LayerBuilder& builder_;
  autodiff::Tape& tape_;
  const TransformerStep& step_;
  const Architecture& model_;
  Block block_;
  const LayerKind& kind_;
  AttentionShape shape_;
  std::string name_;
  double heads_;  // On one device. KV heads are replicated where `tensor` exceeds them.
  double kv_heads_;
};

}  // namespace

Tensor attention_block(LayerBuilder& builder, Tensor x, Block block, const LayerKind& kind) {
  return AttentionBlock(builder, block, kind).run(x);
}

// The embedding is x cos + (x with its halves swapped) sin.
Tensor rotate_heads(LayerBuilder& builder, const std::string& name, Tensor x, double head_dim) {
  autodiff::Tape& tape = builder.tape();
  if (builder.step().model.qk_norm()) x = autodiff::normalize(tape, name + " norm", x, tape.count(x) / head_dim);
  const Tensor swapped = autodiff::permute_lanes(tape, name + " half swap", x);
  return autodiff::linear_map(tape, name + " positions", {x, swapped}, {.vector_ops = 6});
}

}  // namespace podsim
