#include <algorithm>
#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

// The flash kernel without a mask, for `queries` and `keys` of each sequence.
Op flash_kernel(const TransformerStep& step, const AttentionInputs& inputs, const AttentionShape& shape, double queries,
                double keys) {
  Op op;
  Attention& attention = *op.mutable_attention();
  attention.set_batch(ops::whole(step.sequences));
  attention.set_queries(ops::whole(queries));
  attention.set_keys(ops::whole(keys));
  attention.set_heads(ops::whole(inputs.heads));
  // KV heads that do not divide a device's query heads are repeated.
  std::int64_t kv_heads = ops::whole(inputs.kv_heads);
  while (attention.heads() % kv_heads != 0) ++kv_heads;
  attention.set_kv_heads(kv_heads);
  attention.set_head_dim(shape.key_dim);
  attention.set_value_dim(shape.value_dim);
  attention.set_dtype(step.activations);
  return op;
}

// Where the queries are a share of the sequence, tokens are taken to be dealt out so that every device has the same
// work, which under a causal mask is that of the queries in the middle.
Op masked(Op op, const AttentionShape& shape) {
  Attention& attention = *op.mutable_attention();
  const auto keys = static_cast<double>(attention.keys());
  const bool has_window = shape.window > 0 && shape.window < keys;
  if (has_window && (shape.chunked || !shape.is_causal)) {
    attention.set_density(std::min(1.0, shape.unmasked_share(keys)));
    return op;
  }
  attention.set_causal(shape.is_causal);
  if (shape.is_causal) attention.set_keys((attention.keys() + attention.queries()) / 2);
  if (has_window && shape.window < attention.keys()) attention.set_window(shape.window);
  return op;
}

Op in_pass(Op op, Attention::Pass pass) {
  op.mutable_attention()->set_pass(pass);
  return op;
}

Op with_settings(Op op, const Stack::Training& kernels) {
  Attention& attention = *op.mutable_attention();
  if (kernels.static_grid()) attention.set_static_grid(true);
  if (!kernels.has_attention_block()) return op;
  attention.set_block_queries(kernels.attention_block());
  attention.set_block_keys(kernels.attention_block());
  return op;
}

// Of two kernels, the second finds the arrays laid out already.
Op backward_of(const std::string& name, const Op& forward, const Stack::Training& kernels) {
  if (kernels.fused_backward()) return in_pass(forward, Attention::BACKWARD);
  Op of_queries = in_pass(forward, Attention::QUERY_GRADIENT);
  Op of_keys = in_pass(forward, Attention::KEY_VALUE_GRADIENT);
  of_queries.set_name(name + ", query gradient");
  of_queries.mutable_attention()->set_heads_first(true);
  of_keys.set_name(name + ", key and value gradient");
  return ops::repeat(1, {of_keys, of_queries});
}

// Each device gathers the keys and values of the whole sequence.
Tensor attend_after_gather(LayerBuilder& builder, AttentionInputs inputs, const AttentionShape& shape) {
  const autodiff::Group context = builder.step().context_group();
  inputs.keys = autodiff::all_gather(builder.tape(), inputs.name + " k", inputs.keys, context);
  inputs.values = autodiff::all_gather(builder.tape(), inputs.name + " v", inputs.values, context);
  return builder.save(attend_locally(builder, inputs, shape, builder.step().queries(), builder.step().work.sequence()),
                      TransformerWorkload::CONTEXT);
}

// One pass round the ring: at each of its steps, a block of attention runs while the next block's arrays travel, and
// its results are then added to sums in f32. The device's own block comes first, and lays the arrays out for the rest.
Op ring_pass(const std::string& name, Op own, Op other, const autodiff::Group& ring, double sent_bytes, double results,
             double width) {
  own.set_name(name + " own block");
  other.set_name(name + " block");
  other.mutable_attention()->set_heads_first(true);
  const Op merge = ops::vector(name + " merge", results * (width + 2 * bytes_per_element(F32)), 4 * results);
  const Op shift = ops::async(ops::collective(name + " shift", Collective::PERMUTE, sent_bytes, ring.axes));
  const Op wait = ops::wait_for({shift.name()});
  return ops::repeat(1,
                     {shift, own, merge, wait, ops::repeat(ring.size - 2, {shift, other, merge, wait}), other, merge});
}

// Keys and values go round a ring. In the backward pass their gradients travel with them.
Tensor attend_in_ring(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  constexpr double kLeastDensity = 1e-3;
  Op other = with_settings(flash_kernel(step, inputs, shape, step.queries(), step.queries()), step.kernels);
  const Op own = masked(other, shape);
  const double unmasked_blocks = step.context * shape.unmasked_share(step.work.sequence());
  const double density = (unmasked_blocks - shape.unmasked_share(step.queries())) / (step.context - 1);
  other.mutable_attention()->set_density(std::clamp(density, kLeastDensity, 1.0));
  const double held = tape.count(inputs.keys) + tape.count(inputs.values);
  const double results = step.tokens() * inputs.heads * shape.value_dim;
  const double width = step.width();
  const Tensor context =
      autodiff::kernel(tape, inputs.name, {inputs.queries, inputs.keys, inputs.values}, results,
                       ring_pass(inputs.name, own, other, step.context_group(), held * width, results, width),
                       ring_pass(inputs.name + " gradient", in_pass(own, Attention::BACKWARD),
                                 in_pass(other, Attention::BACKWARD), step.context_group(),
                                 held * (width + bytes_per_element(F32)), tape.count(inputs.queries) + held, width));
  return builder.save(context, TransformerWorkload::CONTEXT);
}

// DeepSpeed-Ulysses: an all-to-all trades each device's share of the tokens for a share of the heads, and back.
Tensor attend_by_heads(LayerBuilder& builder, AttentionInputs inputs, const AttentionShape& shape) {
  const TransformerStep& step = builder.step();
  const auto exchange = [&](const char* part, Tensor x, double copies) {
    const double count = builder.tape().count(x) * copies;
    return autodiff::all_to_all(builder.tape(), inputs.name + part, x, builder.step().context_group(), count, count);
  };
  const double heads = std::ceil(inputs.heads / step.context);
  const double padding = heads * step.context / inputs.heads;
  const double kv_heads = std::ceil(inputs.kv_heads / step.context);
  const double kv_copies = kv_heads * step.context / inputs.kv_heads;
  inputs.queries = exchange(" q", inputs.queries, padding);
  inputs.keys = exchange(" k", inputs.keys, kv_copies);
  inputs.values = exchange(" v", inputs.values, kv_copies);
  inputs.heads = heads;
  inputs.kv_heads = kv_heads;
  const Tensor context = builder.save(
      attend_locally(builder, inputs, shape, step.work.sequence(), step.work.sequence()), TransformerWorkload::CONTEXT);
  return exchange(" output", context, 1 / padding);
}

}  // namespace

Tensor attend_locally(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape, double queries,
                      double keys) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const double batch = step.sequences * inputs.heads;
  if (step.choice().flash_attention()) {
    const Op op = with_settings(masked(flash_kernel(step, inputs, shape, queries, keys), shape), step.kernels);
    return autodiff::kernel(tape, inputs.name, {inputs.queries, inputs.keys, inputs.values},
                            batch * queries * shape.value_dim, op, backward_of(inputs.name, op, step.kernels));
  }
  return autodiff::plain_attention(
      tape, inputs.name, {inputs.queries, inputs.keys, inputs.values},
      {batch, queries, keys, static_cast<double>(shape.key_dim), static_cast<double>(shape.value_dim)});
}

Tensor attend_to_sequence(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape) {
  switch (builder.step().context > 1 ? builder.step().work.context_method() : TransformerWorkload::ALL_GATHER) {
    case TransformerWorkload::RING: return attend_in_ring(builder, inputs, shape);
    case TransformerWorkload::ULYSSES: return attend_by_heads(builder, inputs, shape);
    case TransformerWorkload::ALL_GATHER: break;
  }
  return attend_after_gather(builder, inputs, shape);
}

}  // namespace podsim
