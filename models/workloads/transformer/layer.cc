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

class LayerWriter {
 public:
  LayerWriter(LayerBuilder& builder, const LayerKind& kind, Tensor input)
      : step_(builder.step()),
        kind_(kind),
        builder_(builder),
        stream_(builder.save(input, {TransformerWorkload::LAYER_INPUT})) {}

  Tensor write() {
    builder_.enter(kind_);
    if (kind_.predicts_next) stream_ = merge_next_token(builder_, stream_);
    // The blocks of a parallel layer share their input.
    std::optional<Tensor> normed;
    std::optional<Tensor> branch;
    for (const Block& block : kind_.blocks) {
      if (!normed) normed = builder_.norm(name_of(block), stream_);
      const Tensor own = write_block(block, *normed);
      branch = branch ? autodiff::sum(builder_.tape(), "block sum", *branch, own) : own;
      if (step_.model.parallel_block() && &block != &kind_.blocks.back()) continue;
      const bool is_mlp = block == Architecture::MLP;
      if (block != Architecture::EXPERTS)
        builder_.save(*branch, {is_mlp ? TransformerWorkload::MLP_OUT : TransformerWorkload::OUT_PROJ});
      add_residual(name_of(block), *branch);
      normed = branch = std::nullopt;
    }
    if (step_.model.layer_embedding_dim() > 0 && !kind_.in_encoder)
      add_residual("layer embedding", layer_embedding_block(builder_, builder_.norm("layer embedding", stream_)));
    if (kind_.in_encoder) builder_.layer().cache_bytes = 0;
    return stream_;
  }

 private:
  Tensor write_block(Block block, Tensor x) {
    switch (block) {
      case Architecture::DELTA_NET: return delta_net_block(builder_, x);
      case Architecture::MAMBA: return mamba_block(builder_, x);
      case Architecture::MLP: return mlp_block(builder_, "mlp", x, kind_.d_ff);
      case Architecture::EXPERTS: return experts_block(builder_, x);
      default: return attention_block(builder_, x, block, kind_);
    }
  }

  void add_residual(const std::string& name, Tensor branch) {
    autodiff::Tape& tape = builder_.tape();
    if (step_.model.post_norm()) branch = autodiff::normalize(tape, name + " post-norm", branch);
    stream_ = autodiff::sum(tape, name + " residual", branch, stream_);
  }

  const TransformerStep& step_;
  const LayerKind& kind_;
  LayerBuilder& builder_;
  Tensor stream_;
};

}  // namespace

Layer describe_layer(const TransformerStep& step, const LayerKind& kind) { return describe_layers(step, {&kind, 1}); }

Layer describe_layers(const TransformerStep& step, std::span<const LayerKind> kinds, const std::string& prefix) {
  LayerBuilder builder(step, prefix + "layer", step.stream());
  Tensor stream = autodiff::Tape::input();
  for (const LayerKind& kind : kinds) stream = LayerWriter(builder, kind, stream).write();
  Layer layer = builder.finish_layer(stream);
  for (Tensor tensor; !prefix.empty() && tensor < layer.tape.end(); ++tensor) {
    auto& description = layer.tape.entries[tensor].node.description;
    description = autodiff::described_as(prefix + description->name);
  }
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
