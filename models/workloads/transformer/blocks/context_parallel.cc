#include <algorithm>
#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

// These functions work within a manual region, on one device's [batch, length, heads, size].
constexpr std::size_t kLength = 1;
constexpr std::size_t kHeads = 2;

// The flash kernel without a mask.
Op flash_kernel(const autodiff::Tape& tape, const AttentionInputs& inputs) {
  const autodiff::Dims queries = tape.shape(inputs.queries);
  const autodiff::Dims values = tape.shape(inputs.values);
  Op op;
  Attention& attention = *op.mutable_attention();
  attention.set_batch(ops::whole(queries.front().size));
  attention.set_queries(ops::whole(queries[kLength].size));
  attention.set_keys(ops::whole(values[kLength].size));
  attention.set_heads(ops::whole(queries[kHeads].size));
  // KV heads that do not divide a device's query heads are repeated.
  std::int64_t kv_heads = std::min(attention.heads(), ops::whole(values[kHeads].size));
  while (attention.heads() % kv_heads != 0) ++kv_heads;
  attention.set_kv_heads(kv_heads);
  attention.set_head_dim(ops::whole(queries.back().size));
  attention.set_value_dim(ops::whole(values.back().size));
  attention.set_dtype(tape.type());
  return op;
}

autodiff::Dims result_shape(const autodiff::Tape& tape, const AttentionInputs& inputs) {
  return with(tape.shape(inputs.queries), tape.shape(inputs.values).back());
}

// Where the queries are a share of the sequence, tokens are taken to be dealt out so that every device has the same
// work. With a window, that is the work of the queries in the middle.
Op masked(Op op, const AttentionShape& shape) {
  Attention& attention = *op.mutable_attention();
  const auto keys = static_cast<double>(attention.keys());
  const bool has_window = shape.window > 0 && shape.window < keys;
  if (has_window && (shape.chunked || !shape.is_causal)) {
    attention.set_density(std::min(1.0, shape.unmasked_share(keys)));
  } else if (has_window) {
    attention.set_causal(true);
    attention.set_keys((attention.keys() + attention.queries()) / 2);
    if (shape.window < attention.keys()) attention.set_window(shape.window);
  } else if (shape.is_causal) {
    ops::mask_causally(attention);
  }
  return op;
}

Op in_pass(Op op, Attention::Pass pass, const Stack::Training& kernels) {
  const auto [global, local] = pass == Attention::FORWARD
                                   ? std::pair(&kernels.forward_blocks(), &kernels.local_forward_blocks())
                               : pass == Attention::QUERY_GRADIENT
                                   ? std::pair(&kernels.query_gradient_blocks(), &kernels.local_query_gradient_blocks())
                                   : std::pair(&kernels.key_gradient_blocks(), &kernels.local_key_gradient_blocks());
  Stack::Training::AttentionBlocks own = *global;
  if (op.attention().has_window()) own.MergeFrom(*local);
  const auto or_usual = [&](int block) { return block > 0 ? block : kernels.attention_block(); };
  Attention& attention = *op.mutable_attention();
  if (pass != Attention::FORWARD) attention.set_pass(pass);
  if (kernels.static_grid()) attention.set_static_grid(true);
  if (or_usual(own.queries()) > 0) attention.set_block_queries(or_usual(own.queries()));
  if (or_usual(own.keys()) > 0) attention.set_block_keys(or_usual(own.keys()));
  if (own.has_compute_keys()) attention.set_block_compute_keys(own.compute_keys());
  return op;
}

// Of two kernels, the second finds the arrays laid out already.
Op backward_of(const std::string& name, const Op& forward, const Stack::Training& kernels) {
  if (kernels.fused_backward()) return in_pass(forward, Attention::BACKWARD, kernels);
  Op of_queries = in_pass(forward, Attention::QUERY_GRADIENT, kernels);
  Op of_keys = in_pass(forward, Attention::KEY_VALUE_GRADIENT, kernels);
  of_queries.set_name(name + ", query gradient");
  of_queries.mutable_attention()->set_heads_first(true);
  of_keys.set_name(name + ", key and value gradient");
  return ops::repeat(1, {of_keys, of_queries});
}

Tensor attend_locally(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const std::vector<Tensor> arrays = {inputs.queries, inputs.keys, inputs.values};
  const autodiff::Dims result = result_shape(tape, inputs);
  const Op op = masked(flash_kernel(tape, inputs), shape);
  const Tensor context =
      step.choice().flash_attention()
          ? autodiff::kernel(tape, inputs.name, arrays, result, in_pass(op, Attention::FORWARD, step.kernels),
                             backward_of(inputs.name, op, step.kernels))
          : autodiff::plain_attention(tape, inputs.name, arrays,
                                      result.front().size * tape.shape(inputs.keys)[kHeads].size);
  return autodiff::reshape(tape, builder.save(context, {TransformerWorkload::CONTEXT}), result);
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
  constexpr double kLeastDensity = 1e-3;
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const autodiff::Group ring = step.mesh.group(step.context());
  Op other = flash_kernel(tape, inputs);
  const Op own = masked(other, shape);
  const double unmasked_blocks = ring.size * shape.unmasked_share(step.work.sequence());
  const double density = (unmasked_blocks - shape.unmasked_share(step.queries())) / (ring.size - 1);
  other.mutable_attention()->set_density(std::clamp(density, kLeastDensity, 1.0));

  const auto go_round = [&](const std::string& name, Attention::Pass pass, double sent_bytes, double results) {
    return ring_pass(name, in_pass(own, pass, step.kernels), in_pass(other, pass, step.kernels), ring, sent_bytes,
                     results, step.width());
  };
  const double held = tape.count(inputs.keys) + tape.count(inputs.values);
  const autodiff::Dims result = result_shape(tape, inputs);
  const Tensor context =
      autodiff::kernel(tape, inputs.name, {inputs.queries, inputs.keys, inputs.values}, result,
                       go_round(inputs.name, Attention::FORWARD, held * step.width(), count_of(result)),
                       go_round(inputs.name + " gradient", Attention::BACKWARD,
                                held * (step.width() + bytes_per_element(F32)), tape.count(inputs.queries) + held));
  return builder.save(context, {TransformerWorkload::CONTEXT});
}

// DeepSpeed-Ulysses: an all-to-all trades each device's share of the tokens for a share of the heads, and back.
Tensor attend_by_heads(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const auto exchange = [&](const char* part, Tensor x, const autodiff::Dims& next) {
    return autodiff::all_to_all(tape, inputs.name + part, x, step.context(), count_of(next), next);
  };
  const auto by_heads = [&, ways = step.mesh.ways(step.context())](const char* part, Tensor x) {
    autodiff::Dims next = tape.shape(x);
    next[kLength].size *= ways;
    next[kHeads].size = std::ceil(next[kHeads].size / ways);
    return exchange(part, x, next);
  };
  const AttentionInputs whole{inputs.name, by_heads(" q", inputs.queries), by_heads(" k", inputs.keys),
                              by_heads(" v", inputs.values)};
  return exchange(" output", attend_locally(builder, whole, shape), result_shape(tape, inputs));
}

}  // namespace

// Without a method that splits them, each device gathers the keys and values of the whole sequence.
Tensor attend_to_sequence(LayerBuilder& builder, const AttentionInputs& inputs, const AttentionShape& shape) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const autodiff::Sharding of_keys = step.mesh.sharding_of(tape.shape(inputs.keys));
  const auto method =
      (of_keys.all() & step.context()) != 0 ? step.work.context_method() : TransformerWorkload::ALL_GATHER;
  const autodiff::Sharding held = method == TransformerWorkload::ALL_GATHER ? of_keys.only(~step.context()) : of_keys;
  const autodiff::ManualRegion region(tape, step.mesh.sharding_of(tape.shape(inputs.queries)).all());
  const AttentionInputs own{inputs.name, region.enter(inputs.queries), region.enter(inputs.keys, held),
                            region.enter(inputs.values, held)};
  const auto attend = method == TransformerWorkload::RING      ? attend_in_ring
                      : method == TransformerWorkload::ULYSSES ? attend_by_heads
                                                               : attend_locally;
  return region.leave(attend(builder, own, shape), result_shape(tape, inputs));
}

}  // namespace podsim
