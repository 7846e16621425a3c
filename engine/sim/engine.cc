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
  return queue_.empty() || timers_.next().time < queue_.next().time ? &timers_.next() : &queue_.next();
}

ResourceId Engine::add_resource(double capacity) {
  recorded_.push_back(0);
  return shares_.add_resource(capacity);
}

ActivityId Engine::start(Duration latency, Work work, Owner owner) {
  const ActivityId id = activities_.acquire();
  activities_[id] = {.work = work, .sequence = started_++, .owner = owner};
  if (latency == Duration::zero() && work.seconds > 0) {
    begin_work(id);
  } else {
    (work.seconds > 0 ? queue_ : timers_).put({later(now_, latency), id});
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
  if (!activity.pool) return activity.work.seconds;
  const PoolClock& pool = pools_[*activity.pool];
  return std::max(0.0, pool.work.left(activity.member) - pool.rate * to_seconds(now_ - pool.since));
}

void Engine::redirect(ActivityId id, Work work) {
  Activity& activity = activities_[id];
  const bool was_working = activity.working;
  if (was_working) end_work(id);
  activity.work = work;
  if (!was_working) return;
  if (work.seconds > 0) {
    begin_work(id);
  } else {
    queue_.put({now_, id});
  }
}

void Actor::wake() {
  if (std::exchange(is_awake_, true)) return;
  engine_.awake_.push_back(this);
  std::push_heap(engine_.awake_.begin(), engine_.awake_.end(), is_younger);
}

bool Engine::step() {
  advance();
  const auto sequence = [](const auto& ended) { return ended.first; };
  if (!std::ranges::is_sorted(ended_, {}, sequence)) std::ranges::sort(ended_, {}, sequence);
  for (const auto& [number, owner] : ended_) {
    owner.actor->activity_ended(owner.tag);
    owner.actor->wake();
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
      const Activity& activity = activities_[id];
      if (const Duration end = activity.pool ? pools_[*activity.pool].end() : now_; end > now_) {
        put_event(pools_[*activity.pool], end);
        continue;
      }
      ++events_;
      if (!activity.working && activity.work.seconds > 0) {
        queue_.remove(id);
        timers_.remove(id);
        begin_work(id);
      } else {
        ended_.emplace_back(activity.sequence, activity.owner);
        cancel(id);
      }
    }
  }
}

void Engine::begin_work(ActivityId id) {
  activities_[id].working = true;
  shares_.add(id, activities_[id].work.demands);
}

void Engine::end_work(ActivityId id) {
  Activity& activity = activities_[id];
  if (activity.pool) schedule(pools_[leave_pool(id)]);
  shares_.remove(id);
  activity.working = false;
  if (recorder_ == nullptr) return;
  for (const Demand& demand : activity.work.demands) record(demand.resource);
}

// Many pools may share a resource.
void Engine::record(ResourceId id) {
  const double load = shares_.load(id);
  if (std::exchange(recorded_[id], load) != load) recorder_->set_load(now_, id, load);
}

void Engine::reschedule() {
  const FairShare::Changes changes = shares_.solve();
  for (const FairShare::FlowId flow : changes.flows) {
    const ActivityId id(flow);
    const double seconds = remaining(id);
    if (activities_[id].pool) left_pools_.push_back(leave_pool(id));
    join_pool(id, shares_.pool_of(flow), seconds);
  }
  for (const PoolId id : changes.pools) {
    PoolClock& pool = pools_[id];
    pool.catch_up(now_);
    pool.rate = shares_.rate(id);
    schedule(pool);
    if (recorder_ != nullptr) shares_.for_each_resource(id, [&](ResourceId used) { record(used); });
  }
  for (const PoolId id : left_pools_) schedule(pools_[id]);
  left_pools_.clear();
}

void Engine::PoolClock::catch_up(Duration now) {
  work.set_first_left(work.first_left() - rate * to_seconds(now - std::exchange(since, now)));
}

Duration Engine::PoolClock::end() const {
  const double seconds = std::max(0.0, work.first_left()) / rate;
  return seconds < to_seconds(kTimeLimit) ? later(since, to_duration(seconds)) : kBeyondLimit;
}

void Engine::join_pool(ActivityId id, PoolId pool, double seconds) {
  if (pool >= std::ssize(pools_)) pools_.resize(pool + 1);
  PoolClock& clock = pools_[pool];
  clock.catch_up(now_);
  remove_event(clock);
  activities_[id].pool = pool;
  activities_[id].member = clock.work.add(id, seconds);
}

PoolId Engine::leave_pool(ActivityId id) {
  const PoolId pool = *std::exchange(activities_[id].pool, std::nullopt);
  PoolClock& clock = pools_[pool];
  if (activities_[id].member == clock.work.first()) remove_event(clock);
  clock.work.remove(activities_[id].member);
  return pool;
}

void Engine::put_event(PoolClock& pool, Duration time) {
  pool.event = time;
  queue_.put({time, pool.work.first()->id});
}

void Engine::remove_event(PoolClock& pool) {
  if (std::exchange(pool.event, std::nullopt)) queue_.remove(pool.work.first()->id);
}

void Engine::schedule(PoolClock& pool) {
  if (pool.rate <= 0) return remove_event(pool);
  if (pool.event ? pool.work.first_left() >= pool.rate * to_seconds(*pool.event - pool.since) : pool.work.empty())
    return;
  const Duration left = std::max(pool.end() - now_, Duration::zero());
  put_event(pool, now_ + (pool.event ? left - left / 4 : left));  // A rate that has risen may well rise again.
}

}  // namespace podsim
