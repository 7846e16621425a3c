#include "models/serving/replica.h"

#include <algorithm>

namespace podsim::serving {
namespace {

constexpr Engine::Tag kIntakeTag = -1;  // Any other is the place of a step.

}  // namespace

Replica::Replica(Engine& engine, const Setup& setup, int index, bool shares_prefixes)
    : Actor(engine),
      setup_(setup),
      index_(index),
      intake_(setup.server),
      steps_(setup.limits.stages, {std::vector<RankBatch>(setup.ranks), std::vector<StepCost>(setup.limits.stages)}) {
  ranks_.reserve(setup.ranks);
  for (int rank = 0; rank < setup.ranks; ++rank) ranks_.emplace_back(setup.limits, index, rank, shares_prefixes);
}

void Replica::accept(Sequence& sequence) {
  intake_.add(sequence, engine().now());
  wake();
}

Rank& Replica::least_loaded_rank() { return *std::ranges::min_element(ranks_, {}, &Rank::requests); }

int Replica::requests() const {
  int requests = intake_.size();
  for (const Rank& rank : ranks_) requests += rank.requests();
  return requests;
}

bool Replica::has_waiting() const { return intake_.size() > 0 || std::ranges::any_of(ranks_, &Rank::waiting); }

void Replica::die() {
  for (Step& step : steps_) {
    if (!step.activity) continue;
    engine().cancel(*step.activity);
    step.activity.reset();
    report_work(step.stage, {});
  }
  under_way_ = 0;
  intake_.clear();
  if (intake_timer_) engine().cancel(*intake_timer_);
  intake_timer_.reset();
  for (Rank& rank : ranks_) rank.pool().forget_prefixes();
  report_state();
}

void Replica::activity_ended(Engine::Tag tag) {
  if (tag == kIntakeTag) return intake_timer_.reset();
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
  if (stage_ahead > 0 && under_way_ < steps_.size()) {
    const bool has_begun = (first_stage_freed_ == engine().now() && begin_step(true)) || begin_step(false);
    if (!has_begun) wait_for_intake();
  }
  for (Rank& rank : ranks_) {
    while (Sequence* sequence = rank.admit_transfer()) setup_.owner.fetch_cache(*sequence);
  }
  report_state();
}

// With async scheduling, the host chose this step's requests when the previous step began.
bool Replica::begin_step(bool follows_a_step) {
  intake_.release(follows_a_step && setup_.server.overlap_host() ? last_start_ : engine().now(), ranks_);
  const std::size_t place = place_of(under_way_);
  Step& step = steps_[place];
  for (RankBatch& batch : step.batches) batch.clear();
  setup_.schedule(ranks_, step.batches);
  if (std::ranges::none_of(step.batches, &RankBatch::tokens)) return false;
  last_start_ = step.start = engine().now();
  step.stage = 0;
  setup_.owner.price(index_, step.batches, follows_a_step, step.costs);
  ++under_way_;
  run_stage(place);
  return true;
}

void Replica::wait_for_intake() {
  if (const std::optional<Duration> ready = intake_.next_ready(); ready && !intake_timer_)
    intake_timer_ = engine().set_timer(*ready - engine().now(), {this, kIntakeTag});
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
  ReplicaState state{.waiting = intake_.size()};
  for (const Rank& rank : ranks_) {
    state.waiting += rank.waiting();
    state.running += rank.running();
    state.cache_bytes = std::max(state.cache_bytes, rank.pool().bytes_in_use());
  }
  setup_.observer->replica_holds(engine().now(), index_, state);
}

}  // namespace podsim::serving
