#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/sim/event_queue.h"
#include "engine/sim/fair_share.h"
#include "engine/sim/recorder.h"
#include "engine/sim/slab.h"
#include "engine/sim/time.h"
#include "engine/sim/work_count.h"

namespace podsim {

using ActivityId = Id<struct ActivityTag>;
class Actor;

// What an activity does once its latency has passed. The demands must outlive the activity.
struct Work {
  double seconds = 0;  // At rate 1: alone, on resources of nominal capacity.
  std::span<const Demand> demands;
};

// The clock, and activities that wait a latency and then share resources max-min fairly.
// Actors start activities and hear of their ends. The engine's owner calls step() for as long as it cares to.
class Engine {
 public:
  using Tag = std::int64_t;

  // Who is told of an activity's end, and by what tag it knows that activity.
  struct Owner {
    Actor* actor;
    Tag tag = 0;
  };

  // FairShare says what the tolerance means.
  explicit Engine(UsageRecorder* recorder = nullptr, double tolerance = 0) : recorder_(recorder), shares_(tolerance) {}

  // Capacity is a share of nominal. At zero, the resource's activities wait.
  ResourceId add_resource(double capacity = 1);
  void set_capacity(ResourceId resource, double capacity) { shares_.set_capacity(resource, capacity); }

  ActivityId start(Duration latency, Work work, Owner owner);
  ActivityId set_timer(Duration delay, Owner owner) { return start(delay, {}, owner); }

  // Ends an activity without reporting it.
  void cancel(ActivityId id);

  // The seconds of work that an activity has left.
  double remaining(ActivityId id) const;

  // Replaces what an activity has left to do. One that still waits its latency goes on waiting.
  void redirect(ActivityId id, Work work);

  // Moves to the next instant at which activities end, and tells their actors, in the order that the activities were
  // started. Then each of those actors settles, the oldest first. Returns false if nothing more can happen.
  bool step();

  Duration now() const { return now_; }
  std::int64_t events() const { return events_; }

 private:
  friend class Actor;

  struct Activity {
    Work work;
    std::uint64_t sequence = 0;
    Owner owner{};
    bool working = false;
    std::optional<PoolId> pool;  // Once it has a rate.
    WorkCount::Member member{};
  };

  // Only a pool's first member has an event. That may come before its end, so that most changes of rate need not move
  // it.
  struct PoolClock {
    double rate = 0;
    Duration since{};  // When the work was brought up to date.
    std::optional<Duration> event;
    WorkCount work;

    void catch_up(Duration now);
    Duration end() const;
  };

  const EventQueue::Event* earliest() const;
  void advance();
  void begin_work(ActivityId id);
  void end_work(ActivityId id);
  void reschedule();
  void join_pool(ActivityId id, PoolId pool, double seconds);
  PoolId leave_pool(ActivityId id);
  void put_event(PoolClock& pool, Duration time);
  void remove_event(PoolClock& pool);
  void schedule(PoolClock& pool);
  void record(ResourceId id);

  UsageRecorder* recorder_;
  std::vector<double> recorded_;  // The load that the recorder has last heard of each resource.
  FairShare shares_;
  EventQueue queue_;
  EventQueue timers_;  // Apart, so that many far-off timers do not slow the events that move.
  Slab<ActivityId, Activity> activities_;
  std::vector<PoolClock> pools_;
  std::vector<PoolId> left_pools_;
  std::vector<std::pair<std::uint64_t, Owner>> ended_;  // With their sequence numbers.
  std::vector<Actor*> awake_;                           // A heap, with the oldest on top.
  std::int64_t actors_ = 0;
  Duration now_{};
  std::uint64_t started_ = 0;
  std::int64_t events_ = 0;
};

// Anything that acts in simulated time, such as a program's executor. It must outlive its activities.
class Actor {
 public:
  explicit Actor(Engine& engine) : engine_(engine), number_(engine.actors_++) {}
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  Engine& engine() const { return engine_; }

  // Within a step, has it settle at this instant, even if no activity of its own has ended.
  void wake();

 private:
  friend class Engine;

  virtual void activity_ended(Engine::Tag tag) = 0;

  // Called once all activities of the instant have ended.
  virtual void settle() {}

  static bool is_younger(const Actor* a, const Actor* b) { return a->number_ > b->number_; }

  Engine& engine_;
  std::int64_t number_;
  bool is_awake_ = false;
};

}  // namespace podsim
