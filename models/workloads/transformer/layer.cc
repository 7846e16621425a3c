// To add a block, add it to Architecture.Block, write its file in blocks/, and give it a case in write_block().
#include "models/workloads/transformer/layer.h"

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"
#include "models/workloads/transformer/blocks/paged_attention.h"

namespace podsim {
namespace {

std::string name_of(Block block) {
  switch (block) {
    case Architecture::CROSS_ATTENTION: return "cross-attention";
    case Architecture::DELTA_NET: return "delta net";
    case Architecture::MAMBA: return "mamba";
    case Architecture::MLP:
    case Architecture::EXPERTS: return "mlp";
    default: return "attention";
  }
}

Tensor write_block(LayerBuilder& builder, const LayerKind& kind, Block block, Tensor x) {
  switch (block) {
    case Architecture::DELTA_NET: return delta_net_block(builder, x);
    case Architecture::MAMBA: return mamba_block(builder, x);
    case Architecture::MLP: return mlp_block(builder, "mlp", x, kind.d_ff);
    case Architecture::EXPERTS: return experts_block(builder, x);
    default: return attention_block(builder, x, block, kind);
  }
}

// Takes and returns the residual stream.
Tensor write_layer(LayerBuilder& builder, const LayerKind& kind, Tensor stream) {
  const Architecture& model = builder.step().model;
  autodiff::Tape& tape = builder.tape();
  const auto add_residual = [&](const std::string& name, Tensor branch) {
    if (model.post_norm()) branch = autodiff::normalize(tape, name + " post-norm", branch);
    stream = autodiff::sum(tape, name + " residual", branch, stream);
  };
  builder.save(stream, {TransformerWorkload::LAYER_INPUT});
  builder.enter(kind);
  if (kind.predicts_next) stream = merge_next_token(builder, stream);
  // The blocks of a parallel layer share their input.
  std::optional<Tensor> normed;
  std::optional<Tensor> branch;
  for (const Block& block : kind.blocks) {
    if (!normed) normed = builder.norm(name_of(block), stream);
    const Tensor own = write_block(builder, kind, block, *normed);
    branch = branch ? autodiff::sum(tape, "block sum", *branch, own) : own;
    if (model.parallel_block() && &block != &kind.blocks.back()) continue;
    const bool is_mlp = block == Architecture::MLP;
    if (block != Architecture::EXPERTS)
      builder.save(*branch, {is_mlp ? TransformerWorkload::MLP_OUT : TransformerWorkload::OUT_PROJ});
    add_residual(name_of(block), *branch);
    normed = branch = std::nullopt;
  }
  if (model.layer_embedding_dim() > 0 && !kind.in_encoder)
    add_residual("layer embedding", layer_embedding_block(builder, builder.norm("layer embedding", stream)));
  if (kind.in_encoder) builder.layer().cache_bytes = 0;
  return stream;
}

}  // namespace

Layer describe_layer(const TransformerStep& step, const LayerKind& kind) { return describe_layers(step, {&kind, 1}); }

Layer describe_layers(const TransformerStep& step, std::span<const LayerKind> kinds, const std::string& prefix) {
  LayerBuilder builder(step, prefix + "layer", step.stream());
  Tensor stream = autodiff::Tape::input();
  for (const LayerKind& kind : kinds) stream = write_layer(builder, kind, stream);
  Layer layer = builder.finish_layer(stream);
  if (!prefix.empty()) layer.tape.prefix_names(prefix);
  layer.is_outside_scan = kinds.front().predicts_next;
  if (layer.is_outside_scan && step.trains()) layer.tape.save_all();  // Remat covers only the scan.
  return layer;
}

Op ragged_kernel(const TransformerStep& step, SequenceKernel kernel, std::span<const Attention::Sequences> sequences) {
  if (sequences.empty()) return ops::vector("", 0, 0);
  if (kernel.is_indexer) return indexer_kernel(step, sequences);
  if (kernel.block == Architecture::DELTA_NET || kernel.block == Architecture::MAMBA)
    return recurrence_kernel(step, kernel.block, sequences);
  return ragged_attention(step, attention_of(step, kernel.block), sequences);
}

}  // namespace podsim
