// The indexer of DeepSeek's sparse attention. Every device of `tensor` runs all of it.
#include <algorithm>
#include <cmath>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

// Its keys are cached in fp8, with one scale each.
double index_key_bytes(const Architecture::Indexer& indexer) {
  return indexer.head_dim() * bytes_per_element(FP8) + bytes_per_element(F32);
}

// Each head's score passes a ReLU and is weighted and summed. The sums are stored, and a heap then keeps the best.
Op scoring(const TransformerStep& step, double pairs, double keys) {
  const Architecture::Indexer& indexer = step.model.indexer();
  const double sorting = 2 * std::log2(std::max(2, indexer.top_k()));
  Op op = ops::vector("", keys * index_key_bytes(indexer) + 2 * pairs * bytes_per_element(F32),
                      pairs * (3.0 * indexer.heads() + sorting));
  op.mutable_compute()->set_flops(2 * pairs * indexer.heads() * indexer.head_dim());
  op.mutable_compute()->set_dtype(step.activations);
  return op;
}

}  // namespace

Op indexer_kernel(const TransformerStep& step, std::span<const Attention::Sequences> sequences) {
  double pairs = 0;
  double keys = 0;
  for (const Attention::Sequences& same : sequences) {
    const auto queries = static_cast<double>(same.queries());
    const auto all_keys = static_cast<double>(same.count() * same.keys());
    pairs += queries * (all_keys - static_cast<double>(same.count()) * (queries - 1) / 2);
    keys += all_keys;
  }
  const int context = step.mesh.ways(step.context());
  return scoring(step, pairs / context, keys / context);
}

void pick_keys(LayerBuilder& builder, Tensor x, Tensor latent, const Dim& of_weights) {
  const TransformerStep& step = builder.step();
  const Architecture::Indexer& indexer = step.model.indexer();
  autodiff::Tape& tape = builder.tape();
  const Dim embed = axes::kEmbedAttention(step.model.d_model());
  const Dim heads = {'i', static_cast<double>(indexer.heads())};
  const Dim size = axes::kHeadDim(indexer.head_dim());
  const Tensor queries = builder.project("indexer q", latent, {of_weights, heads, size}, ModelChoice::INDEXER);
  const Tensor keys = builder.project("indexer k", x, {embed, size}, ModelChoice::INDEXER);
  const Tensor weights = builder.project_exactly("indexer weights", x, {embed, heads});

  const double sequence = step.work.sequence();
  const double held = std::ceil(sequence / step.mesh.ways(step.context()));
  const double met = step.decodes() ? held : sequence / 2;
  Op op = step.ragged ? ragged_kernel(step, {Architecture::SPARSE_ATTENTION, true}, step.ragged->sequences)
                      : scoring(step, step.tokens() * met, step.sequences() * (step.decodes() ? held : sequence));
  const autodiff::Sharding tokens = step.mesh.sharding_of(tape.shape(keys));
  const autodiff::ManualRegion region(tape, tokens.all());
  const std::vector<Tensor> inputs = {region.enter(queries),
                                      region.enter(keys, step.decodes() ? tokens : tokens.only(~step.context())),
                                      region.enter(weights)};
  const autodiff::Dims picked = autodiff::rows_of(step.tokens(), std::min<double>(indexer.top_k(), sequence));
  tape[autodiff::kernel(tape, "indexer", inputs, picked, std::move(op))].has_effect = true;

  Layer& layer = builder.layer();
  layer.cache_bytes += held * index_key_bytes(indexer);
  layer.untrained_flops += 2.0 * indexer.heads() * indexer.head_dim() * met;
  layer.sequence_kernels.push_back({Architecture::SPARSE_ATTENTION, true});
}

}  // namespace podsim
