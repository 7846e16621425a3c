#include "models/workloads/transformer/pipeline_schedule.h"

#include <algorithm>
#include <set>

namespace podsim {

// Interleaving is Megatron's. The zero-bubble schedule is ZB-H1, in which each stage puts its weights' gradients off
// until it holds as many microbatches as the first.
PipelineSchedule::PipelineSchedule(const TransformerStep& step, int stage, bool marks_last)
    : trains_(step.trains()),
      marks_last_(marks_last),
      chunks_(step.virtual_stages()),
      group_(chunks_ > 1 ? step.stages() : 1),
      passes_(std::int64_t{step.work.microbatches()} * chunks_),
      ahead_(step.stages() - stage - 1),
      lag_(trains_ && step.work.schedule() == TransformerWorkload::ZERO_BUBBLE
               ? static_cast<int>(std::min<std::int64_t>(stage, passes_))
               : 0) {
  if (chunks_ > 1) ahead_ = 2 * ahead_ + (chunks_ - 1) * group_;
  if (step.work.schedule() == TransformerWorkload::GPIPE && step.stages() > 1) ahead_ = passes_;
  ahead_ = trains_ ? std::min(ahead_, passes_ - 1) : 0;
}

double PipelineSchedule::in_flight() const { return std::max(1.0, static_cast<double>(ahead_ + 1) / chunks_); }

// Time counts in backward passes, from the first.
std::vector<MicrobatchPass> PipelineSchedule::passes_at(std::int64_t tick) const {
  using Kind = MicrobatchPass::Kind;
  std::vector<MicrobatchPass> passes;
  const auto chunk_of = [&](std::int64_t pass) { return static_cast<int>(pass / group_ % chunks_); };
  const auto add_backward = [&](Kind kind, std::int64_t pass) {
    if (pass < 0 || pass >= passes_) return;
    const bool is_last = marks_last_ && pass >= passes_ - group_ * chunks_ && (pass + 1) % group_ == 0;
    passes.push_back({kind, chunks_ - 1 - chunk_of(pass), is_last});
  };
  if (tick + ahead_ < passes_) passes.push_back({Kind::kForward, chunk_of(tick + ahead_)});
  if (trains_) add_backward(Kind::kBackward, tick);
  if (lag_ > 0) add_backward(Kind::kWeightGradients, tick - lag_);
  return passes;
}

void PipelineSchedule::append(std::int64_t begin, std::int64_t end, std::vector<PassLoop>& loops) const {
  const std::int64_t period = group_ * chunks_;
  if (const std::int64_t periods = (end - begin) / period; period > 1 && periods > 1) {
    loops.push_back({.times = periods});
    append(begin, begin + period, loops.back().loops);
    begin += periods * period;
  }
  const std::int64_t stride = period == 1 ? end - begin : 1;
  for (std::int64_t tick = begin; tick < end; tick += stride) {
    std::vector<MicrobatchPass> passes = passes_at(tick);
    if (loops.empty() || loops.back().passes != passes) loops.push_back({0, std::move(passes)});
    loops.back().times += stride;
  }
}

// Between two of these ticks, the passes repeat with each round of the chunks.
std::vector<PassLoop> PipelineSchedule::loops() const {
  const std::int64_t last_round = passes_ - group_ * chunks_;
  const std::set<std::int64_t> ticks = {-ahead_,           0,       lag_,          passes_ - ahead_, last_round,
                                        last_round + lag_, passes_, passes_ + lag_};
  std::vector<PassLoop> loops;
  for (auto tick = ticks.begin(); std::next(tick) != ticks.end(); ++tick) append(*tick, *std::next(tick), loops);
  return loops;
}

}  // namespace podsim
