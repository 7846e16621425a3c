#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

const Architecture::State& state_of(const Architecture& model, Block block) {
  return block == Architecture::MAMBA ? model.mamba() : model.delta_net();
}

// One device's kernel, without its sequences.
Op bare_recurrence(const TransformerStep& step, Block block) {
  const Architecture::State& state = state_of(step.model, block);
  Op op;
  Recurrence& recurrence = *op.mutable_recurrence();
  recurrence.set_rule(block == Architecture::MAMBA ? Recurrence::DECAY
                      : state.channel_decay()      ? Recurrence::CHANNEL_DELTA
                                                   : Recurrence::DELTA);
  recurrence.set_heads(ops::whole(step.mesh.local(axes::kHidden(state.heads()))));
  recurrence.set_key_heads(ops::whole(step.mesh.local(axes::kHidden(state.key_heads()))));
  recurrence.set_key_dim(state.key_dim());
  recurrence.set_value_dim(state.value_dim());
  recurrence.set_chunk(state.chunk());
  recurrence.set_dtype(step.activations);
  return op;
}

void add_sequences(Op& op, double count, double tokens) {
  Recurrence::Sequences& same = *op.mutable_recurrence()->add_sequences();
  same.set_count(ops::whole(count));
  same.set_tokens(ops::whole(tokens));
}

}  // namespace

Op recurrence_kernel(const TransformerStep& step, Block block, std::span<const Attention::Sequences> sequences) {
  Op op = bare_recurrence(step, block);
  for (const Attention::Sequences& same : sequences)
    add_sequences(op, static_cast<double>(same.count()),
                  static_cast<double>(same.queries()) / step.mesh.ways(step.context()));
  return op;
}

Tensor recur(LayerBuilder& builder, const std::string& name, Block block, Tensor tokens, Tensor decay, Tensor gate) {
  const TransformerStep& step = builder.step();
  const Architecture::State& state = state_of(step.model, block);
  autodiff::Tape& tape = builder.tape();
  const double heads = step.mesh.local(axes::kHidden(state.heads()));
  const double width = heads * state.value_dim();
  const Dim all_channels = tape.shape(tokens).back();
  const double channels = step.mesh.local(all_channels);
  builder.save(tokens, {TransformerWorkload::Q});
  builder.save(gate, {TransformerWorkload::Q});

  // A short convolution over the tokens, channel by channel, and a SiLU.
  const Tensor taps = builder.weights(name + " convolution",
                                      {{'t', static_cast<double>(state.convolution())}, all_channels}, builder.exact());
  const autodiff::ManualRegion region(tape, step.mesh.sharding_of(tape.shape(tokens)).all());
  std::vector<Tensor> inputs = {region.enter(decay),
                                autodiff::map(tape, name + " convolution", {region.enter(tokens), region.enter(taps)},
                                              {.vector_ops = 2.0 * state.convolution() + 3, .transcendentals = 2})};

  // Each device of the context sums up its tokens as a state and a transition, from which the later ones start.
  if (!step.decodes() && step.context() != 0) {
    const autodiff::Dims states =
        autodiff::rows_of(step.sequences() * heads * state.key_dim(), state.key_dim() + state.value_dim());
    const Tensor summary = autodiff::reduce(tape, name + " summary", {inputs.back()}, states, {.vector_ops = 2});
    inputs.push_back(autodiff::all_gather(tape, name + " summary", summary, 'n', step.context()));
  }
  Op forward = step.ragged ? ragged_kernel(step, {block}, step.ragged->sequences) : bare_recurrence(step, block);
  if (!step.ragged) add_sequences(forward, step.sequences(), step.queries());
  Op backward = forward;
  backward.mutable_recurrence()->set_pass(Recurrence::BACKWARD);
  Tensor y;
  if (forward.recurrence().rule() == Recurrence::DELTA && !step.kernels.delta_net_kernel()) {
    const Tensor rates = inputs.size() == 2 ? inputs[0]
                                            : autodiff::reduce(tape, name + " first state", {inputs[0], inputs[2]},
                                                               tape.shape(inputs[0]), {.vector_ops = 2});
    y = delta_rule_in_chunks(tape, forward.recurrence(), inputs[1], rates);
  } else {
    y = autodiff::kernel(tape, name, inputs, autodiff::rows_of(step.tokens() * heads, state.value_dim()),
                         std::move(forward), std::move(backward));
  }
  y = region.leave(builder.norm(name + " output", builder.save(y, {TransformerWorkload::CONTEXT})), tape.shape(gate));
  y = autodiff::map(tape, name + " gating", {y, gate}, {.vector_ops = 4, .transcendentals = 2});

  Layer& layer = builder.layer();
  layer.cache_bytes +=
      width * state.key_dim() * bytes_per_element(F32) + (state.convolution() - 1) * channels * step.width();
  layer.attention_flops += (block == Architecture::MAMBA ? 5 : 8) * width * state.key_dim();
  layer.sequence_kernels.push_back({block});
  return builder.project(name + " output", y,
                         {axes::kStateHeads(tape.shape(y).back().size), axes::kEmbed(step.model.d_model())},
                         ModelChoice::RECURRENCE_OUT);
}

}  // namespace podsim
