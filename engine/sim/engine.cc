#include "engine/sim/engine.h"

#include <algorithm>
#include <utility>

#include "engine/base/check.h"

namespace podsim {
namespace {

// Where events past the limit wait: a rate may yet rise, or the run end first.
constexpr Duration kBeyondLimit = kTimeLimit + Duration(1);

Duration later(Duration now, Duration delay) { return delay > kTimeLimit - now ? kBeyondLimit : now + delay; }

}  // namespace

const EventQueue::Event* Engine::earliest() const {
  if (timers_.empty()) return queue_.empty() ? nullptr : &queue_.next();
  return queue_.empty() || timers_.next().before(queue_.next()) ? &timers_.next() : &queue_.next();
}

ActivityId Engine::start(Duration latency, Work work, Owner owner) {
  const ActivityId id = activities_.acquire();
  activities_[id] = {.left = work, .sequence = started_++, .owner = owner};
  if (latency == Duration::zero() && work.seconds > 0) {
    begin_work(id);
  } else {
    (work.seconds > 0 ? queue_ : timers_).put({later(now_, latency), activities_[id].sequence, id});
  }
  return id;
}

void Engine::cancel(ActivityId id) {
  if (activities_[id].working) end_work(id);
  queue_.remove(id);
  timers_.remove(id);
  activities_.release(id);
}

double Engine::remaining(ActivityId id) const {
  const Activity& activity = activities_[id];
  return std::max(0.0, activity.left.seconds - activity.rate * to_seconds(now_ - activity.since));
}

void Engine::redirect(ActivityId id, Work work) {
  Activity& activity = activities_[id];
  const bool was_working = activity.working;
  if (was_working) end_work(id);
  activity.left = work;
  if (!was_working) return;
  if (work.seconds > 0) {
    begin_work(id);
  } else {
    queue_.put({now_, activity.sequence, id});
  }
}

void Actor::wake() {
  if (std::exchange(is_awake_, true)) return;
  engine_.awake_.push_back(this);
  std::push_heap(engine_.awake_.begin(), engine_.awake_.end(), is_younger);
}

bool Engine::step() {
  advance();
  for (const auto& [actor, tag] : ended_) {
    actor->activity_ended(tag);
    actor->wake();
  }
  while (!awake_.empty()) {
    std::pop_heap(awake_.begin(), awake_.end(), Actor::is_younger);
    Actor& actor = *awake_.back();
    awake_.pop_back();
    actor.is_awake_ = false;
    actor.settle();
  }
  return !ended_.empty();
}

void Engine::advance() {
  ended_.clear();
  while (ended_.empty()) {
    reschedule();
    if (earliest() == nullptr) break;
    check_invariant(earliest()->time >= now_, "time never falls");
    now_ = earliest()->time;
    if (now_ > kTimeLimit) refuse_long_run();
    for (const auto* event = earliest(); event != nullptr && event->time == now_; event = earliest()) {
      const ActivityId id(event->id);
      ++events_;
      if (!activities_[id].working && activities_[id].left.seconds > 0) {
        queue_.remove(id);
        timers_.remove(id);
        begin_work(id);
      } else {
        // The end is rounded to a picosecond, and over days a double is coarser than that.
        check_invariant(remaining(id) <= activities_[id].rate * 1e-12 + activities_[id].left.seconds * 1e-9,
                        "an activity ends only when its work is done");
        ended_.push_back(activities_[id].owner);
        cancel(id);
      }
    }
  }
}

void Engine::begin_work(ActivityId id) {
  activities_[id].working = true;
  activities_[id].since = now_;
  shares_.add(id, activities_[id].left.demands);
}

void Engine::end_work(ActivityId id) {
  shares_.remove(id);
  record(activities_[id].left.demands);
  activities_[id].working = false;
  activities_[id].rate = 0;
}

void Engine::reschedule() {
  for (const FairShare::FlowId flow : shares_.solve()) {
    const ActivityId id(flow);
    Activity& activity = activities_[id];
    activity.left.seconds = remaining(id);
    activity.since = now_;
    activity.rate = shares_.rate(id);
    record(activity.left.demands);
    if (activity.rate > 0) {
      const double seconds = activity.left.seconds / activity.rate;
      const Duration end = seconds < to_seconds(kTimeLimit) ? later(now_, to_duration(seconds)) : kBeyondLimit;
      queue_.put({end, activity.sequence, id});
    } else {
      queue_.remove(id);
    }
  }
}

void Engine::record(std::span<const Demand> demands) {
  if (recorder_ == nullptr) return;
  for (const Demand& demand : demands) recorder_->set_load(now_, demand.resource, shares_.load(demand.resource));
}

}  // namespace podsim
