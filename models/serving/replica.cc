#include "models/serving/replica.h"

#include <algorithm>
#include <utility>

namespace podsim::serving {
namespace {

int requests_of(const Rank& rank) { return rank.waiting() + rank.running(); }

}  // namespace

Replica::Replica(Engine& engine, const Setup& setup, int index, bool shares_prefixes)
    : Actor(engine),
      setup_(setup),
      index_(index),
      steps_(setup.limits.stages, {std::vector<RankBatch>(setup.ranks), std::vector<StepCost>(setup.limits.stages)}) {
  ranks_.reserve(setup.ranks);
  for (int rank = 0; rank < setup.ranks; ++rank) ranks_.emplace_back(setup.limits, index, rank, shares_prefixes);
}

Rank& Replica::rank_for(const Request& request) {
  return *std::min_element(ranks_.begin(), ranks_.end(), [&](const Rank& a, const Rank& b) {
    return std::pair(a.backlog_with(request), requests_of(a)) < std::pair(b.backlog_with(request), requests_of(b));
  });
}

Rank& Replica::least_loaded_rank() {
  return *std::min_element(ranks_.begin(), ranks_.end(),
                           [](const Rank& a, const Rank& b) { return requests_of(a) < requests_of(b); });
}

int Replica::requests() const {
  int requests = 0;
  for (const Rank& rank : ranks_) requests += requests_of(rank);
  return requests;
}

void Replica::die() {
  for (Step& step : steps_) {
    if (!step.activity) continue;
    engine().cancel(*step.activity);
    step.activity.reset();
    report_work(step.stage, {});
  }
  under_way_ = 0;
  for (Rank& rank : ranks_) rank.pool().forget_prefixes();
  report_state();
}

void Replica::activity_ended(Engine::Tag tag) {
  Step& step = steps_[tag];
  step.activity.reset();
  report_work(step.stage, {});
  if (step.stage == 0) first_stage_freed_ = engine().now();
  if (++step.stage == setup_.limits.stages) end_step(step);
}

void Replica::end_step(Step& step) {
  oldest_ = place_of(1);
  --under_way_;
  setup_.owner.step_ended(step.batches);
  if (setup_.observer == nullptr) return;
  StepRecord record{step.start, engine().now(), index_};
  for (const RankBatch& batch : step.batches) {
    record.prefill_tokens += batch.prompt_tokens;
    record.decode_tokens += batch.decode_tokens;
  }
  setup_.observer->step_ended(record);
}

void Replica::settle() {
  int stage_ahead = setup_.limits.stages;
  for (std::size_t age = 0; age < under_way_; ++age) {
    const Step& step = steps_[place_of(age)];
    if (!step.activity && step.stage < stage_ahead) run_stage(place_of(age));
    stage_ahead = step.stage;
  }
  if (stage_ahead > 0 && under_way_ < steps_.size()) begin_step();
  for (Rank& rank : ranks_) {
    while (Sequence* sequence = rank.admit_transfer()) setup_.owner.fetch_cache(*sequence);
  }
  report_state();
}

void Replica::begin_step() {
  const std::size_t place = place_of(under_way_);
  Step& step = steps_[place];
  for (RankBatch& batch : step.batches) batch.clear();
  setup_.schedule(ranks_, step.batches);
  if (std::all_of(step.batches.begin(), step.batches.end(), [](const RankBatch& batch) { return batch.tokens() == 0; }))
    return;
  step.start = engine().now();
  step.stage = 0;
  setup_.owner.price(index_, step.batches, first_stage_freed_ == step.start, step.costs);
  ++under_way_;
  run_stage(place);
}

void Replica::run_stage(std::size_t place) {
  Step& step = steps_[place];
  const StepCost& cost = step.costs[step.stage];
  step.activity = engine().set_timer(to_duration(std::max(0.0, cost.seconds)), {this, static_cast<Engine::Tag>(place)});
  report_work(step.stage, cost);
}

void Replica::report_work(int stage, const StepCost& cost) const {
  if (setup_.observer != nullptr)
    setup_.observer->stage_works(engine().now(), index_ * setup_.limits.stages + stage, cost);
}

void Replica::report_state() const {
  if (setup_.observer == nullptr) return;
  ReplicaState state;
  for (const Rank& rank : ranks_) {
    state.waiting += rank.waiting();
    state.running += rank.running();
    state.cache_bytes = std::max(state.cache_bytes, rank.pool().bytes_in_use());
  }
  setup_.observer->replica_holds(engine().now(), index_, state);
}

}  // namespace podsim::serving
