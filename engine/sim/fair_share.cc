#include "engine/sim/fair_share.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/base/check.h"

namespace podsim {
namespace {

constexpr int kMostQuickRelaxes = 32;  // Then the load is summed afresh, so that rounding cannot build up.
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

}  // namespace

ResourceId FairShare::add_resource(double capacity) {
  const ResourceId id(resources_.size());
  resources_.push_back({.capacity = capacity});
  loads_.emplace_back();
  users_.emplace_back();
  unsettled_.add_id();
  edge_on_resource_.push_back(0);
  alarmed_.emplace_back();
  set_alarm(id);
  return id;
}

void FairShare::set_capacity(ResourceId resource, double capacity) {
  resources_[resource].capacity = capacity;
  unsettle(resource, 0);
}

// Any owner leads to the same rates; a good guess gets there sooner.
ResourceId FairShare::guess_bottleneck(std::span<const Demand> demands) const {
  ResourceId owner = demands.front().resource;
  double tightest = kUnbounded;
  for (const auto& [id, load] : demands) {
    const Resource& resource = resources_[id];
    const double share =
        resource.pool ? resource.level * load : resource.capacity / static_cast<double>(users_[id].size() + 1);
    const double room = std::max(resource.capacity - loads_[id].now, share);
    if (room < tightest * load) {
      tightest = room / load;
      owner = id;
    }
  }
  return owner;
}

void FairShare::add(FlowId flow, std::span<const Demand> demands) {
  if (flow >= std::ssize(flows_)) flows_.resize(flow + 1);
  flows_[flow].demands = demands;
  const ResourceId owner = guess_bottleneck(demands);
  unsettle(owner, 0);
  if (!resources_[owner].pool) open_pool(owner, 0);
  join_pool(*resources_[owner].pool, {&flow, 1});
}

void FairShare::remove(FlowId flow) {
  leave_pool(flows_[flow].pool, {&flow, 1});
  flows_[flow].demands = {};
}

FairShare::Changes FairShare::solve() {
  while (!unsettled_.empty()) {
    const ResourceId id(unsettled_.pop());
    if (!relax_quickly(id)) relax(id);
    resources_[id].unsettled = false;
    set_alarm(id);
  }
  reported_flows_.clear();
  reported_pools_.clear();
  for (const FlowId flow : changed_flows_) {
    flows_[flow].reported = false;
    if (!flows_[flow].demands.empty()) reported_flows_.push_back(flow);
  }
  for (const PoolId pool : changed_pools_) {
    pools_[pool].reported = false;
    if (!pools_[pool].edges.empty()) reported_pools_.push_back(pool);
  }
  changed_flows_.clear();
  changed_pools_.clear();
  return {reported_flows_, reported_pools_};
}

void FairShare::unsettle(ResourceId id, double level) {
  if (std::exchange(resources_[id].unsettled, true)) return;
  loads_[id].alarm = kUnbounded;  // It will be relaxed anyway.
  unsettled_.push(id, level);
}

// Any change matters to a resource that owns flows, and to another only one that overfills it.
void FairShare::set_alarm(ResourceId id) {
  loads_[id].alarm = resources_[id].pool ? -kUnbounded : resources_[id].capacity * (1 + tolerance_);
}

void FairShare::set_pool(ResourceId id, std::optional<PoolId> pool) {
  resources_[id].pool = pool;
  resources_[id].quick_relaxes_left = 0;
  if (pool) pools_[*pool].owner = id;
  if (!resources_[id].unsettled) set_alarm(id);
}

// Most changes only move a level, and no flow to another owner. That needs no look at the resource's users.
bool FairShare::relax_quickly(ResourceId id) {
  constexpr double kLeastOwnShare = 1e-2;  // Below it, the level would be mostly the rounding of the others' load.
  Resource& resource = resources_[id];
  if (resource.quick_relaxes_left == 0) return false;
  const double before = rates_[*resource.pool];
  const double level = before + (resource.capacity - loads_[id].now) / resource.own_weight;
  if (level < loads_[id].fastest || std::min(level, before) * resource.own_weight <= kLeastOwnShare * resource.capacity)
    return false;
  --resource.quick_relaxes_left;
  resource.level = level;
  set_rate(*resource.pool, level);
  return true;
}

void FairShare::relax(ResourceId id) {
  const double level = fill_level(id);
  if (level == kUnbounded) return;
  Resource& resource = resources_[id];
  resource.level = level;
  const double rounding = (1e-9 + tolerance_) * (loads_[id].now + resource.capacity);
  double fastest = 0;
  faster_.clear();
  for (const User& user : users_[id]) {
    if (user.pool == resource.pool) {
      resource.own_weight = user.load;
    } else if (rates_[user.pool] > level * (1 + tolerance_)) {
      faster_.push_back(user);
    } else {
      fastest = std::max(fastest, rates_[user.pool]);
    }
  }
  loads_[id].fastest = fastest;
  if (!faster_.empty()) {
    take_over(id);
  } else if (resource.pool) {
    set_rate(*resource.pool, level);
    resource.quick_relaxes_left = kMostQuickRelaxes;
  }
  check_invariant(loads_[id].now <= resource.capacity + rounding, "no resource is loaded past its capacity");
}

// Of the pools that it takes whole, the largest stays and takes in the rest, so that a flow seldom moves.
void FairShare::take_over(ResourceId id) {
  Resource& resource = resources_[id];
  moving_.clear();
  for (const User& user : faster_) {
    const Pool& pool = pools_[user.pool];
    if (pool.sums[user.edge].flows < std::ssize(pool.members) ||
        (resource.pool && pools_[*resource.pool].members.size() >= pool.members.size())) {
      take_from_pool(user, id);
      continue;
    }
    if (resource.pool) take_from_pool(*std::ranges::find(users_[id], *resource.pool, &User::pool), id);
    set_pool(pool.owner, std::nullopt);
    set_pool(id, user.pool);
  }
  if (!resource.pool) open_pool(id, resource.level);
  set_rate(*resource.pool, resource.level);
  if (!moving_.empty()) join_pool(*resource.pool, moving_);
}

// The level at which the resource is just full, if its own flows run at that level and the others at no more.
// Load is concave and piecewise linear in the level, so Newton's steps climb to it and end after a few.
double FairShare::fill_level(ResourceId id) {
  const Resource& resource = resources_[id];
  double own_weight = 0;
  double other_load = 0;
  double fastest = 0;
  for (const User& user : users_[id]) {
    if (user.pool == resource.pool) {
      own_weight = user.load;
    } else {
      other_load += user.load * rates_[user.pool];
      fastest = std::max(fastest, rates_[user.pool]);
    }
  }
  loads_[id].now = other_load + (resource.pool ? own_weight * rates_[*resource.pool] : 0);
  if (own_weight == 0 && other_load <= resource.capacity * (1 + tolerance_)) return kUnbounded;
  if (resource.capacity - other_load >= fastest * own_weight && own_weight > 0) {
    return (resource.capacity - other_load) / own_weight;
  }
  double level = fastest;
  for (bool first = true;; first = false) {
    double weight = own_weight;
    double fixed_load = 0;
    for (const User& user : users_[id]) {
      if (user.pool == resource.pool) continue;
      if (rates_[user.pool] >= level) {
        weight += user.load;
      } else {
        fixed_load += user.load * rates_[user.pool];
      }
    }
    if (weight == 0) return level;
    const double next = std::max(0.0, (resource.capacity - fixed_load) / weight);
    if (!first && next <= level) return level;
    level = next;
  }
}

void FairShare::set_rate(PoolId id, double rate) {
  const double before = rates_[id];
  if (std::abs(before - rate) <= rate * tolerance_) return;
  rates_[id] = rate;
  report(id);
  const Pool& pool = pools_[id];
  const std::span<Load> loads = loads_;
  const std::span<ResourceId> alarmed = alarmed_;
  const double others_at_owner = loads[pool.owner].fastest;
  std::size_t count = 0;
  for (const Edge& edge : pool.edges) {
    Load& load = loads[edge.resource];
    load.now += edge.load * (rate - before);
    load.fastest = std::max(load.fastest, rate);
    if (load.now > load.alarm) alarmed[count++] = edge.resource;
  }
  loads[pool.owner].fastest = others_at_owner;
  for (const ResourceId other : alarmed.first(count))
    unsettle(other, resources_[other].pool ? resources_[other].level : before);
}

void FairShare::report(PoolId id) {
  if (!std::exchange(pools_[id].reported, true)) changed_pools_.push_back(id);
}

}  // namespace podsim
