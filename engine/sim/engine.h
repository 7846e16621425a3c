#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/sim/event_queue.h"
#include "engine/sim/fair_share.h"
#include "engine/sim/recorder.h"
#include "engine/sim/slab.h"
#include "engine/sim/time.h"

namespace podsim {

using ActivityId = int;

// What an activity does once its latency has passed. The demands must outlive the activity.
struct Work {
  double seconds = 0;  // At rate 1: alone, on resources of nominal capacity.
  std::span<const Demand> demands;
};

// The clock, and activities that wait a latency and then share resources max-min fairly.
// The owner starts activities, calls advance(), acts on the tags that come back, and so on until nothing is left.
class Engine {
 public:
  using Tag = std::int64_t;

  explicit Engine(UsageRecorder* recorder = nullptr) : recorder_(recorder) {}

  // Capacity is a share of nominal. At zero, the resource's activities wait.
  ResourceId add_resource(double capacity = 1) { return shares_.add_resource(capacity); }
  void set_capacity(ResourceId resource, double capacity) { shares_.set_capacity(resource, capacity); }

  ActivityId start(Duration latency, Work work, Tag tag);
  ActivityId set_timer(Duration delay, Tag tag) { return start(delay, {}, tag); }

  // Ends an activity without reporting it.
  void cancel(ActivityId id);

  // The seconds of work that an activity has left.
  double remaining(ActivityId id) const;

  // Replaces what an activity has left to do. One that still waits its latency goes on waiting.
  void redirect(ActivityId id, Work work);

  // Moves to the next instant at which activities end, and returns their tags in the order that they were started.
  // Returns none when nothing more can happen.
  std::span<const Tag> advance();

  Duration now() const { return now_; }
  std::int64_t events() const { return events_; }

 private:
  struct Activity {
    Work left;
    double rate = 0;
    Duration since{};  // When `left` was brought up to date.
    std::uint64_t sequence = 0;
    Tag tag = 0;
    bool working = false;
  };

  const EventQueue::Event* earliest() const;
  void begin_work(ActivityId id);
  void end_work(ActivityId id);
  void reschedule();
  void record(std::span<const Demand> demands);

  UsageRecorder* recorder_;
  FairShare shares_;
  EventQueue queue_;
  EventQueue timers_;  // Apart, so that many far-off timers do not slow the events that move.
  Slab<Activity> activities_;
  std::vector<Tag> ended_;
  Duration now_{};
  std::uint64_t started_ = 0;
  std::int64_t events_ = 0;
};

}  // namespace podsim
