#include "scenarios/input/launch/maxtext/tuned_kernels.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "models/kernels/kernel_cost.h"
#include "models/program/ops.h"

namespace podsim {
namespace {

constexpr int kRegisterLanes = 128;

// Each distinct kernel of attention or of experts, as the bytes of its op, and how often it runs.
void count_kernels(const Ops& ops, double times, std::map<std::string, double>& counts) {
  for (const Op& op : ops) {
    count_kernels(op.repeat().ops(), times * static_cast<double>(op.repeat().times()), counts);
    Op bare;
    if (op.has_attention()) *bare.mutable_attention() = op.attention();
    if (op.has_grouped_matmul()) *bare.mutable_grouped_matmul() = op.grouped_matmul();
    if (bare.ByteSizeLong() > 0) counts[bare.SerializeAsString()] += times;
  }
}

class Tuner {
 public:
  Tuner(const TransformerStep& step, const Program& program, const DeviceModel& device) : step_(step), device_(device) {
    std::map<std::string, double> counts;
    count_kernels(program.ops(), 1, counts);
    for (const auto& [bytes, count] : counts) ops_.emplace_back(Op(), count).first.ParseFromString(bytes);
  }

  void tune_attention(Stack::Training::AttentionBlocks& blocks, Attention::Pass pass, bool is_local) const {
    const double given = step_.kernels.attention_block();
    const auto method = step_.work.context_method();
    const double whole = step_.work.sequence();
    const std::vector<AttentionBlock> candidates =
        given > 0 ? std::vector{AttentionBlock{given, given}}
                  : unpadded_tuned_blocks(method == TransformerWorkload::ULYSSES ? whole : step_.queries(),
                                          method == TransformerWorkload::RING ? step_.queries() : whole);
    const auto best = fastest(candidates, [&](Op& op, const AttentionBlock& block) {
      if (!op.has_attention() || op.attention().has_window() != is_local) return false;
      Attention& attention = *op.mutable_attention();
      attention.set_block_queries(std::llround(block.queries));
      attention.set_block_keys(std::llround(block.keys));
      return pass == (attention.pass() == Attention::BACKWARD ? Attention::KEY_VALUE_GRADIENT : attention.pass());
    });
    if (!best && is_local) return;
    const AttentionBlock block = best.value_or(candidates.front());
    if (!blocks.has_queries()) blocks.set_queries(static_cast<int>(block.queries));
    if (!blocks.has_keys()) blocks.set_keys(static_cast<int>(block.keys));
    if (!blocks.has_compute_keys()) blocks.set_compute_keys(blocks.keys());
  }

  // `sums_width` tells whether the op's k is the model's width, and not the experts' own.
  void tune_experts(Matmul::Blocks& blocks, GroupedMatmul::Pass pass, bool sums_width) const {
    if (blocks.has_m()) return;
    if (step_.kernels.has_expert_blocks()) return blocks.CopyFrom(step_.kernels.expert_blocks());
    const auto is_own = [&](const Op& op) {
      const GroupedMatmul& matmul = op.grouped_matmul();
      return op.has_grouped_matmul() && matmul.pass() == pass &&
             (sums_width ? matmul.k() : matmul.n()) == step_.model.d_model();
    };
    const auto own = std::ranges::find_if(ops_, [&](const auto& counted) { return is_own(counted.first); });
    if (own == ops_.end()) return;
    const auto best = fastest(tiles_of(own->first.grouped_matmul()), [&](Op& op, const Matmul::Blocks& tiles) {
      if (!is_own(op)) return false;
      *op.mutable_grouped_matmul()->mutable_blocks() = tiles;
      return true;
    });
    blocks = best.value_or(blocks);
  }

 private:
  // Each side is cut into a few equal tiles of whole registers, and the rows of tokens into whole tiles.
  std::vector<Matmul::Blocks> tiles_of(const GroupedMatmul& matmul) const {
    const auto cut = [](std::int64_t size, int parts) {
      return (size + kRegisterLanes * parts - 1) / (kRegisterLanes * parts) * kRegisterLanes;
    };
    const double rows = step_.tokens() * step_.model.experts_per_token() / std::max(1, step_.choice().expert_chunks());
    std::vector<Matmul::Blocks> all;
    for (const int m : {512, 1024, 256, kRegisterLanes, 64}) {
      if (m > kRegisterLanes && std::fmod(rows, m) != 0) continue;
      for (const int across_k : {1, 2, 3, 4, 6, 8, 16}) {
        for (const int across_n : {1, 2, 3, 4, 6, 7, 8, 14, 16}) {
          Matmul::Blocks& tiles = all.emplace_back();
          tiles.set_m(m);
          tiles.set_k(cut(matmul.k(), across_k));
          tiles.set_n(cut(matmul.n(), across_n));
        }
      }
    }
    return all;
  }

  // `apply` gives an op a candidate, and returns whether the op is among those to tune. Without any, there is no best.
  template <typename Candidate, typename Apply>
  std::optional<Candidate> fastest(const std::vector<Candidate>& candidates, const Apply& apply) const {
    std::optional<Candidate> best;
    std::pair least(true, HUGE_VAL);  // One that fits goes before any that does not.
    for (const Candidate& candidate : candidates) {
      Notices notices;
      double seconds = 0;
      for (auto [op, count] : ops_) {
        if (apply(op, candidate))
          seconds += count * device_.seconds_alone(kernel_cost(op, device_, notices).value_or(OpCost()));
      }
      const std::pair own(std::ranges::count(notices.all(), kBlocksExceedVmem, &Notices::Notice::code) > 0, seconds);
      if (seconds > 0 && own < least) std::tie(best, least) = std::pair(candidate, own);
    }
    return best;
  }

  const TransformerStep& step_;
  const DeviceModel& device_;
  std::vector<std::pair<Op, double>> ops_;
};

}  // namespace

Stack::Training tuned_kernels(const TransformerStep& step, const Program& program, const DeviceModel& device) {
  const Tuner tuner(step, program, device);
  Stack::Training kernels = step.kernels;
  for (const auto& [pass, global, local] :
       {std::tuple(Attention::FORWARD, kernels.mutable_forward_blocks(), kernels.mutable_local_forward_blocks()),
        {Attention::KEY_VALUE_GRADIENT, kernels.mutable_key_gradient_blocks(),
         kernels.mutable_local_key_gradient_blocks()},
        {Attention::QUERY_GRADIENT, kernels.mutable_query_gradient_blocks(),
         kernels.mutable_local_query_gradient_blocks()}}) {
    Stack::Training::AttentionBlocks of_local = *global;
    of_local.MergeFrom(*local);
    tuner.tune_attention(*global, pass, false);
    tuner.tune_attention(of_local, pass, true);
    if (of_local.SerializeAsString() != global->SerializeAsString()) *local = of_local;
  }
  for (const auto& [tiles, is_inward] :
       {std::pair(kernels.mutable_expert_in_tiles(), true), {kernels.mutable_expert_out_tiles(), false}}) {
    tuner.tune_experts(*tiles->mutable_forward(), GroupedMatmul::FORWARD, is_inward);
    tuner.tune_experts(*tiles->mutable_input_gradient(), GroupedMatmul::INPUT_GRADIENT, !is_inward);
    tuner.tune_experts(*tiles->mutable_weight_gradient(), GroupedMatmul::WEIGHT_GRADIENT, is_inward);
  }
  return kernels;
}

}  // namespace podsim
