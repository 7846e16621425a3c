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

ActivityId Engine::start(Duration latency, Work work, Owner owner) {
  const ActivityId id = activities_.acquire();
  activities_[id] = {.left = work, .sequence = started_++, .owner = owner};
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
  if (activity.pool)
    return std::max(0.0, static_cast<double>(marks_[id]->first - pools_[*activity.pool].done_at(now_)));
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
      ++events_;
      if (!activities_[id].working && activities_[id].left.seconds > 0) {
        queue_.remove(id);
        timers_.remove(id);
        begin_work(id);
      } else {
        // The end is rounded to a picosecond, and over days a double is coarser than that.
        const Activity& activity = activities_[id];
        const double rate = activity.pool ? pools_[*activity.pool].rate : activity.rate;
        check_invariant(remaining(id) <= rate * 1e-12 + activity.left.seconds * 1e-9,
                        "an activity ends only when its work is done");
        ended_.emplace_back(activity.sequence, activity.owner);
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
  if (activities_[id].pool) schedule_pool(leave_pool(id));
  shares_.remove(id);
  record(activities_[id].left.demands);
  activities_[id].working = false;
  activities_[id].rate = 0;
}

void Engine::reschedule() {
  const FairShare::Changes changes = shares_.solve();
  touched_pools_.assign(changes.pools.begin(), changes.pools.end());
  for (const FairShare::FlowId flow : changes.flows) {
    const ActivityId id(flow);
    Activity& activity = activities_[id];
    activity.left.seconds = remaining(id);
    activity.since = now_;
    if (activity.pool) touched_pools_.push_back(leave_pool(id));
    record(activity.left.demands);
    if (const std::optional<PoolId> pool = shares_.pool_of(id)) {
      join_pool(id, *pool);
    } else {
      activity.rate = shares_.rate(id);
      schedule_end(id, now_, activity.left.seconds, activity.rate);
    }
  }
  for (const PoolId id : touched_pools_) {
    PoolClock& pool = pools_[id];
    pool.done = pool.marks.empty() ? 0 : pool.done_at(now_);
    pool.since = now_;
    pool.rate = shares_.pool_rate(id);
    schedule_pool(id);
  }
  if (recorder_ == nullptr) return;
  for (const PoolId pool : changes.pools)
    shares_.for_each_resource(pool, [&](ResourceId id) { recorder_->set_load(now_, id, shares_.load(id)); });
}

void Engine::schedule_end(ActivityId id, Duration since, double left, double rate) {
  if (rate <= 0) return queue_.remove(id);
  const double seconds = left / rate;
  const Duration end = seconds < to_seconds(kTimeLimit) ? later(since, to_duration(seconds)) : kBeyondLimit;
  queue_.put({end, id});
}

// A count that is far above a new member's work would blur its end.
void Engine::restart_count(PoolClock& pool) {
  const long double done = pool.done_at(now_);
  for (const auto& [mark, id] : std::exchange(pool.marks, {})) marks_[id] = pool.marks.emplace(mark - done, id).first;
  pool.done = 0;
  pool.since = now_;
}

void Engine::join_pool(ActivityId id, PoolId pool) {
  if (pool >= std::ssize(pools_)) pools_.resize(pool + 1);
  if (id >= std::ssize(marks_)) marks_.resize(id + 1);
  activities_[id].pool = pool;
  constexpr double kWidestRatio = 1e6;
  if (pools_[pool].done_at(now_) > kWidestRatio * activities_[id].left.seconds) restart_count(pools_[pool]);
  marks_[id] = pools_[pool].marks.emplace(pools_[pool].done_at(now_) + activities_[id].left.seconds, id).first;
  queue_.remove(id);
  touched_pools_.push_back(pool);
}

PoolId Engine::leave_pool(ActivityId id) {
  const PoolId pool = *std::exchange(activities_[id].pool, std::nullopt);
  pools_[pool].marks.erase(marks_[id]);
  if (pools_[pool].scheduled == id) pools_[pool].scheduled.reset();
  queue_.remove(id);
  return pool;
}

void Engine::schedule_pool(PoolId id) {
  PoolClock& pool = pools_[id];
  if (pool.marks.empty()) return;
  const auto& [mark, first] = *pool.marks.begin();
  if (pool.scheduled && pool.scheduled != first) queue_.remove(*pool.scheduled);
  pool.scheduled = first;
  schedule_end(first, pool.since, std::max(0.0, static_cast<double>(mark - pool.done)), pool.rate);
}

void Engine::record(std::span<const Demand> demands) {
  if (recorder_ == nullptr) return;
  for (const Demand& demand : demands) recorder_->set_load(now_, demand.resource, shares_.load(demand.resource));
}

}  // namespace podsim
