// To add a block, add it to Architecture.Block, write its file in blocks/, and give it a case in write_block().
#include "models/workloads/transformer/layer.h"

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
  LayerWriter(const TransformerStep& step, const LayerKind& kind)
      : step_(step),
        kind_(kind),
        builder_(step, "layer", step.stream_count()),
        stream_(builder_.save(autodiff::Tape::input(), TransformerWorkload::LAYER_INPUT)) {}

  Layer write() {
    if (kind_.predicts_next) stream_ = merge_next_token(builder_, stream_);
    // The blocks of a parallel layer share their input, and their collectives.
    std::optional<Tensor> normed;
    std::optional<Tensor> partial;
    for (const Block& block : kind_.blocks) {
      if (!normed) normed = builder_.enter_block(name_of(block), stream_);
      if (const auto own = write_block(block, *normed))
        partial = partial ? autodiff::sum(builder_.tape(), "block sum", *partial, *own) : *own;
      if (step_.model.parallel_block() && &block != &kind_.blocks.back()) continue;
      if (partial) end_block(block, *partial);
      normed = partial = std::nullopt;
    }
    if (step_.model.layer_embedding_dim() > 0 && !kind_.in_encoder) {
      const std::string name = "layer embedding";
      add_residual(name,
                   builder_.leave_block(name, layer_embedding_block(builder_, builder_.enter_block(name, stream_))));
    }
    if (kind_.in_encoder) builder_.layer().cache_bytes = 0;
    return builder_.finish_layer(stream_);
  }

 private:
  // Returns this device's term of a sum over `tensor`, if the block has one.
  std::optional<Tensor> write_block(Block block, Tensor x) {
    switch (block) {
      case Architecture::DELTA_NET: return delta_net_block(builder_, x);
      case Architecture::MAMBA: return mamba_block(builder_, x);
      case Architecture::MLP: return mlp_block(builder_, "mlp", x, kind_.d_ff);
      case Architecture::EXPERTS:
        add_residual("experts", experts_block(builder_, x));
        if (step_.model.shared_d_ff() == 0) return std::nullopt;
        return mlp_block(builder_, "shared expert", x, step_.model.shared_d_ff());
      default: return attention_block(builder_, x, block, kind_);
    }
  }

  void end_block(Block block, Tensor partial) {
    const std::string name = name_of(block);
    add_residual(name, builder_.save(builder_.leave_block(name, partial),
                                     name == "mlp" ? TransformerWorkload::MLP_OUT : TransformerWorkload::OUT_PROJ));
  }

  void add_residual(const std::string& name, Tensor branch) {
    autodiff::Tape& tape = builder_.tape();
    if (step_.model.post_norm())
      branch = autodiff::normalize(tape, name + " post-norm", branch, step_.stream_count() / step_.model.d_model());
    stream_ = autodiff::sum(tape, name + " residual", branch, stream_);
  }

  const TransformerStep& step_;
  const LayerKind& kind_;
  LayerBuilder builder_;
  Tensor stream_;
};

}  // namespace

Layer describe_layer(const TransformerStep& step, const LayerKind& kind) { return LayerWriter(step, kind).write(); }

Op ragged_kernel(const TransformerStep& step, SequenceKernel kernel, std::span<const Attention::Sequences> sequences) {
  if (kernel.is_indexer) return indexer_kernel(step, sequences);
  if (kernel.block == Architecture::DELTA_NET || kernel.block == Architecture::MAMBA)
    return recurrence_kernel(step, kernel.block, sequences);
  return ragged_attention(step, attention_of(step, kernel.block), sequences);
}

}  // namespace podsim
