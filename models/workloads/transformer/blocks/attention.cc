#include <algorithm>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"
#include "models/workloads/transformer/blocks/paged_attention.h"

namespace podsim {
namespace {

using Choice = ModelChoice;
using Workload = TransformerWorkload;

class AttentionWriter {
 public:
  AttentionWriter(LayerBuilder& builder, Block block, const LayerKind& kind)
      : builder_(builder),
        tape_(builder.tape()),
        step_(builder.step()),
        model_(step_.model),
        block_(block),
        kind_(kind),
        shape_(attention_of(step_, block, kind.in_encoder)),
        name_(is_cross() ? "cross-attention" : "attention"),
        embed_(axes::kEmbedAttention(model_.d_model())),
        heads_(axes::kQWeightHeads(model_.heads())),
        key_dim_(axes::kHeadDim(shape_.key_dim)),
        value_dim_(axes::kHeadDim(shape_.value_dim)) {}

  Tensor run(Tensor x) {
    const AttentionInputs inputs = model_.kv_rank() > 0 ? project_latent(x) : project_plain(x);
    builder_.save(inputs.queries, {Workload::Q});
    builder_.save(inputs.keys, {Workload::K});
    builder_.save(inputs.values, {Workload::V});

    const bool drops_keys = !shape_.is_sparse && !step_.server.whole_windows();
    const double cached_bytes = borrows_kv() ? 0 : keys_held(drops_keys) * cache_bytes_per_token(step_, shape_);
    const double keys = step_.decodes() ? keys_held(true) : shape_.keys_met(sequence());
    Layer& layer = builder_.layer();
    layer.cache_bytes += cached_bytes;
    layer.attention_flops += 2 * heads_.size * keys * (shape_.key_dim + shape_.value_dim);
    layer.sequence_kernels.push_back({block_});
    if (step_.work.phase() == Workload::PREFILL && cached_bytes > 0)
      write_cache(inputs, step_.sequences() * cached_bytes);

    Tensor context = step_.decodes() ? attend_to_cache(inputs) : attend_to_sequence(builder_, inputs, shape_);
    if (model_.attention_gate()) {
      const Tensor gate =
          builder_.save(builder_.project(name_ + " gate", x, {embed_, heads_, value_dim_}, Choice::Q), {Workload::Q});
      context = autodiff::map(tape_, name_ + " gating", {context, gate}, {.vector_ops = 4, .transcendentals = 2});
    }
    return builder_.project(name_ + " output", context, {heads_, value_dim_, embed_}, Choice::OUT_PROJ);
  }

 private:
  bool is_cross() const { return block_ == Architecture::CROSS_ATTENTION; }
  bool borrows_kv() const { return kind_.borrows_kv && !is_cross(); }
  double sequence() const {
    return is_cross() ? step_.text_tokens.value_or(step_.work.sequence()) : step_.work.sequence();
  }

  double keys_held(bool within_window) const {
    const bool is_cut = within_window && shape_.window > 0;
    return step_.mesh.local(axes::kLength(is_cut ? std::min<double>(shape_.window, sequence()) : sequence()));
  }

  void index(Tensor x, Tensor latent, const Dim& of_weights) {
    if (shape_.is_sparse && !kind_.reuses_index) pick_keys(builder_, x, latent, of_weights);
  }

  AttentionInputs project_plain(Tensor x) {
    index(x, x, embed_);
    const Tensor queries =
        rotate_heads(builder_, name_ + " q", builder_.project(name_ + " q", x, {embed_, heads_, key_dim_}, Choice::Q));
    if (step_.decodes() && (is_cross() || borrows_kv())) return {name_, queries, queries, queries};

    // Keys that come from outside the layer are read from a buffer of their size.
    const auto given = [&](const char* part, const autodiff::Dims& shape) {
      return autodiff::derive(tape_, name_ + part, autodiff::Tape::input(), shape);
    };
    if (borrows_kv()) {
      const Dim heads = axes::kKvHeads(shape_.kv_heads);
      return {name_, queries, given(" shared k", step_.tokens_by({heads, key_dim_})),
              given(" shared v", step_.tokens_by({heads, value_dim_}))};
    }
    const Tensor source =
        is_cross() && step_.text_tokens ? given(" text", with(step_.stream(), {axes::kLength.letter, sequence()})) : x;
    const Dim heads = axes::kKvWeightHeads(shape_.kv_heads);
    const Tensor plain_keys = builder_.project(name_ + " k", source, {embed_, heads, key_dim_}, Choice::K);
    const Tensor keys = rotate_heads(builder_, name_ + " k", plain_keys);
    return {
        name_, queries, keys,
        shape_.shares_kv ? plain_keys : builder_.project(name_ + " v", source, {embed_, heads, value_dim_}, Choice::V)};
  }

  // Only a small part of each head is rotated, but the parts are then joined in a pass over the whole.
  AttentionInputs project_latent(Tensor x) {
    const auto compress = [&](const std::string& name, const Dim& rank, Matrix matrix, Workload::Tensor saved_as) {
      const Tensor latent = builder_.project(name, x, {embed_, {rank.letter, rank.size}}, matrix);
      return builder_.norm(name, builder_.save(latent, {saved_as}));
    };
    const Dim q_rank = model_.q_rank() > 0 ? axes::kQRank(model_.q_rank()) : embed_;
    const Tensor q_latent =
        model_.q_rank() > 0 ? compress(name_ + " q latent", q_rank, Choice::Q_LATENT, Workload::Q_LATENT) : x;
    index(x, q_latent, q_rank);
    const Tensor queries = autodiff::permute_lanes(
        tape_, name_ + " q positions", builder_.project(name_ + " q", q_latent, {q_rank, heads_, key_dim_}, Choice::Q));

    const Dim rank = axes::kKvRank(model_.kv_rank());
    const Dim heads = axes::kKvWeightHeads(heads_.size);
    const Dim rotary = axes::kHeadDim(model_.rotary_dim());
    const Tensor latent = compress(name_ + " kv latent", rank, Choice::KV_LATENT, Workload::KV_LATENT);
    std::vector<Tensor> parts = {
        builder_.project(name_ + " k", latent, {rank, heads, axes::kHeadDim(key_dim_.size - rotary.size)}, Choice::K)};
    if (rotary.size > 0)
      parts.push_back(builder_.save(builder_.project(name_ + " k rotary", x, {embed_, rotary}, Choice::KV_LATENT),
                                    {Workload::KV_LATENT}));
    const Tensor keys = autodiff::reduce(tape_, name_ + " k positions", parts,
                                         with(tape_.shape(parts.front()), key_dim_), {.vector_ops = 1});
    return {name_, queries, keys, builder_.project(name_ + " v", latent, {rank, heads, value_dim_}, Choice::V)};
  }

  void write_cache(const AttentionInputs& inputs, double bytes) {
    Op copy = ops::vector("", 2 * bytes, 0);
    copy.mutable_compute()->set_written_bytes(ops::whole(bytes));
    const Tensor write = autodiff::kernel(tape_, name_ + " cache write", {inputs.keys, inputs.values},
                                          autodiff::rows_of(0, 0), std::move(copy));
    tape_[write].has_effect = true;
  }

  // Each device of the context holds a part of every cache. So it must see all queries, and makes one term of a sum.
  Tensor attend_to_cache(const AttentionInputs& inputs) {
    Op op =
        step_.ragged ? ragged_kernel(step_, {block_}, step_.ragged->sequences) : paged_attention(step_, shape_, true);
    if (!step_.ragged) {
      op.mutable_attention()->set_batch(ops::whole(step_.sequences()));
      op.mutable_attention()->set_queries(1);
      op.mutable_attention()->set_keys(ops::whole(keys_held(true)));
    }
    const autodiff::Dims result = with(tape_.shape(inputs.queries), value_dim_);
    const autodiff::Sharding sharding = step_.mesh.sharding_of(result).only(~step_.context());
    const autodiff::ManualRegion region(tape_, sharding.all() | step_.context());
    const Tensor part =
        autodiff::kernel(tape_, name_, {region.enter(inputs.queries, sharding), inputs.keys, inputs.values},
                         step_.mesh.local(result, sharding), std::move(op));
    return region.leave(part, result, sharding, step_.context());
  }

  LayerBuilder& builder_;
  autodiff::Tape& tape_;
  const TransformerStep& step_;
  const Architecture& model_;
  Block block_;
  const LayerKind& kind_;
  AttentionShape shape_;
  std::string name_;
  Dim embed_;  // These are the dimensions of its weights.
  Dim heads_;
  Dim key_dim_;
  Dim value_dim_;
};

}  // namespace

Tensor attention_block(LayerBuilder& builder, Tensor x, Block block, const LayerKind& kind) {
  return AttentionWriter(builder, block, kind).run(x);
}

// The embedding is x cos + (x with its halves swapped) sin.
Tensor rotate_heads(LayerBuilder& builder, const std::string& name, Tensor x) {
  if (builder.step().model.qk_norm()) x = builder.norm(name, x);
  const Tensor swapped = autodiff::permute_lanes(builder.tape(), name + " half swap", x);
  return autodiff::linear_map(builder.tape(), name + " positions", {x, swapped}, {.vector_ops = 6});
}

}  // namespace podsim
