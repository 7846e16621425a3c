#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/sim/engine.h"
#include "models/serving/observer.h"
#include "models/serving/policies/intake.h"
#include "models/serving/policies/schedulers.h"

namespace podsim::serving {

// One copy of the model, which runs steps on the engine. A pipeline has a step under way for each of its stages.
class Replica final : public Actor {
 public:
  // What a replica asks of the server that it is part of.
  class Owner {
   public:
    virtual ~Owner() = default;

    // Sets the cost of a step on each stage.
    virtual void price(int replica, std::span<const RankBatch> batches, bool follows_a_step,
                       std::span<StepCost> stages) = 0;

    // The step's sequences get their tokens.
    virtual void step_ended(std::span<const RankBatch> batches) = 0;
    virtual void fetch_cache(Sequence& sequence) = 0;
  };

  struct Setup {
    Owner& owner;
    Scheduler schedule;
    const Server& server;
    const Limits& limits;
    int ranks;
    Observer* observer;
  };

  Replica(Engine& engine, const Setup& setup, int index, bool shares_prefixes);

  void accept(Sequence& sequence);
  Rank& least_loaded_rank();

  std::span<const Rank> ranks() const { return ranks_; }
  int index() const { return index_; }
  int requests() const;
  bool has_waiting() const;

  // Drops its steps, its prefixes and its intake. The sequences of its ranks must have been taken from them.
  void die();

 private:
  struct Step {
    std::vector<RankBatch> batches;
    std::vector<StepCost> costs;
    Duration start{};
    int stage = 0;  // The one that it runs on, or waits for.
    std::optional<ActivityId> activity;
  };

  void activity_ended(Engine::Tag tag) override;
  void settle() override;
  std::size_t place_of(std::size_t age) const { return (oldest_ + age) % steps_.size(); }
  bool begin_step(bool follows_a_step);
  void wait_for_intake();
  void run_stage(std::size_t place);
  void end_step(Step& step);
  void report_work(int stage, const StepCost& cost) const;
  void report_state() const;

  Setup setup_;
  int index_;
  Intake intake_;
  std::optional<ActivityId> intake_timer_;
  std::vector<Rank> ranks_;
  std::vector<Step> steps_;  // A ring. Steps end in the order that they began.
  std::size_t oldest_ = 0;
  std::size_t under_way_ = 0;
  Duration last_start_{};
  std::optional<Duration> first_stage_freed_;
};

}  // namespace podsim::serving
