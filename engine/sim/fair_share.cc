#include "engine/sim/fair_share.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/base/check.h"

namespace podsim {
namespace {

constexpr int kMostQuickLooks = 32;  // Then the load is summed afresh, so that rounding cannot build up.
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

}  // namespace

ResourceId FairShare::add_resource(double capacity) {
  resources_.push_back({.capacity = capacity});
  loads_.emplace_back();
  users_.emplace_back();
  edge_on_resource_.push_back(0);
  return ResourceId(resources_.size() - 1);
}

void FairShare::set_capacity(ResourceId resource, double capacity) {
  resources_[resource].capacity = capacity;
  unsettle(resource, 0);
}

void FairShare::make_room(Node node) {
  if (node < std::ssize(shares_)) return;
  shares_.resize(node + 1);
  edges_.resize(node + 1);
  pool_of_.resize(node / 2 + 1);
  place_in_pool_.resize(node / 2 + 1);
}

void FairShare::attach(Node node, int edge) {
  Edge& own = edges_[node][edge];
  own.position = static_cast<int>(users_[own.resource].size());
  users_[own.resource].push_back({node, edge, own.load});
}

void FairShare::detach(const Edge& edge) {
  std::vector<User>& users = users_[edge.resource];
  if (edge.position + 1 < std::ssize(users)) {
    const User& moved = users[edge.position] = users.back();
    edges_[moved.node][moved.edge].position = edge.position;
  }
  users.pop_back();
}

void FairShare::add(FlowId flow, std::span<const Demand> demands) {
  const Node node = node_of(flow);
  make_room(node);
  // Any owner leads to the same rates; a good guess gets there sooner.
  ResourceId owner = demands.front().resource;
  double tightest = kUnbounded;
  std::vector<Edge>& edges = edges_[node];
  edges.reserve(demands.size());
  for (const auto& [id, load] : demands) {
    edges.push_back({id, 0, load});
    attach(node, static_cast<int>(edges.size()) - 1);
    const Resource& resource = resources_[id];
    const double room = std::max(
        resource.capacity - loads_[id].now,
        resource.owned > 0 ? resource.level * load : resource.capacity / static_cast<double>(users_[id].size()));
    if (room < tightest * load) {
      tightest = room / load;
      owner = id;
    }
  }
  shares_[node].rate = 0;
  shares_[node].owner = owner;
  count_owned(owner, 1);
  unsettle(owner, 0);
  report(node);
}

void FairShare::remove(FlowId flow) {
  if (pool_of_[flow]) leave_pool(*pool_of_[flow], {&flow, 1});
  const Node node = node_of(flow);
  Share& share = shares_[node];
  count_owned(share.owner, -1);
  for (const Edge& edge : edges_[node]) {
    detach(edge);
    const Resource& resource = resources_[edge.resource];
    double& load = loads_[edge.resource].now;
    load = users_[edge.resource].empty() ? 0 : load - edge.load * share.rate;
    if (resource.owned > 0) unsettle(edge.resource, resource.level);
  }
  edges_[node].clear();
  share.rate = 0;
}

FairShare::Changes FairShare::solve() {
  while (!unsettled_.empty()) {
    const ResourceId id(static_cast<std::uint32_t>(unsettled_.top()));
    unsettled_.pop();
    if (!relax_quickly(id)) relax(id);
    resources_[id].unsettled = false;
    set_alarm(id);
  }
  changed_flows_.clear();
  changed_pools_.clear();
  for (const Node node : changed_) {
    shares_[node].reported = false;
    if (edges_[node].empty()) continue;
    if (is_pool(node)) {
      changed_pools_.push_back(pool_at(node));
    } else {
      changed_flows_.push_back(flow_at(node));
    }
  }
  changed_.clear();
  return {changed_flows_, changed_pools_};
}

void FairShare::unsettle(ResourceId id, double level) {
  if (resources_[id].unsettled) return;
  resources_[id].unsettled = true;
  loads_[id].alarm = kUnbounded;  // It will be relaxed anyway.
  // Positive floats order as their bits do.
  unsettled_.push(std::uint64_t{std::bit_cast<std::uint32_t>(static_cast<float>(level))} << 32 | id);
}

// Any change matters to a resource that owns flows, and to another only one that overfills it.
void FairShare::set_alarm(ResourceId id) {
  loads_[id].alarm = resources_[id].owned > 0 ? -kUnbounded : resources_[id].capacity * (1 + tolerance_);
}

void FairShare::count_owned(ResourceId id, int change) {
  resources_[id].owned += change;
  resources_[id].quick_looks_left = 0;
}

// Most changes only move a level, and no flow to another owner. That needs no look at the resource's users.
bool FairShare::relax_quickly(ResourceId id) {
  constexpr double kLeastOwnShare = 1e-2;  // Below it, the level would be mostly the rounding of the others' load.
  Resource& resource = resources_[id];
  if (resource.quick_looks_left == 0) return false;
  const double before = shares_[resource.nodes.front()].rate;
  const double level = before + (resource.capacity - loads_[id].now) / resource.own_weight;
  if (level < loads_[id].fastest || std::min(level, before) * resource.own_weight <= kLeastOwnShare * resource.capacity)
    return false;
  --resource.quick_looks_left;
  resource.level = level;
  if (std::abs(before - level) <= level * tolerance_) return true;
  for (const Node node : std::span(resource.nodes).first(resource.owned)) set_rate(node, level);
  return true;
}

void FairShare::relax(ResourceId id) {
  resources_[id].quick_looks_left = 0;
  const double level = fill_level(id);
  if (level == kUnbounded) return;
  Resource& resource = resources_[id];
  resource.level = level;
  const double rounding = (1e-9 + tolerance_) * (loads_[id].now + resource.capacity);
  const double ceiling = level * (1 + tolerance_);
  bool owns_pool = false;
  std::size_t owned = 0;
  double own_weight = 0;
  double fastest = 0;
  for (const User& user : users_[id]) {
    const Share& share = shares_[user.node];
    if (share.owner != id) {
      if (share.rate <= ceiling) {
        fastest = std::max(fastest, share.rate);
        continue;
      }
      if (const PoolId pool = pool_at(user.node);
          is_pool(user.node) && pools_[pool].edges[user.edge].flows < std::ssize(pools_[pool].members)) {
        pools_to_split_.push_back(pool);
        continue;
      }
      take_over(user.node, id);
    }
    owns_pool = owns_pool || is_pool(user.node);
    if (std::abs(share.rate - level) > level * tolerance_) set_rate(user.node, level);
    if (owned < resource.nodes.size()) resource.nodes[owned] = user.node;
    ++owned;
    own_weight += user.load;
  }
  const auto is_level_with_first = [&](Node node) {
    return shares_[node].rate == shares_[resource.nodes.front()].rate;
  };
  if (owned > 0 && owned <= resource.nodes.size() &&
      std::ranges::all_of(std::span(resource.nodes).first(owned), is_level_with_first)) {
    resource.quick_looks_left = kMostQuickLooks;
    resource.own_weight = own_weight;
    loads_[id].fastest = fastest;
  }
  for (const PoolId pool : pools_to_split_) take_from_pool(pool, id);
  pools_to_split_.clear();
  if (resource.owned >= (owns_pool ? 2 : kFewestToPool)) pool_owned_flows(id);
  check_invariant(loads_[id].now <= resource.capacity + rounding, "no resource is loaded past its capacity");
}

void FairShare::take_over(Node node, ResourceId id) {
  count_owned(std::exchange(shares_[node].owner, id), -1);
  count_owned(id, 1);
}

// The level at which the resource is just full, if its own flows run at that level and the others at no more.
// Load is concave and piecewise linear in the level, so Newton's steps climb to it and end after a few.
double FairShare::fill_level(ResourceId id) {
  const Resource& resource = resources_[id];
  double own_weight = 0;
  double own_load = 0;
  double other_load = 0;
  double fastest = 0;
  for (const User& user : users_[id]) {
    const Share& share = shares_[user.node];
    const double own = share.owner == id ? 1 : 0;
    own_weight += own * user.load;
    own_load += own * user.load * share.rate;
    other_load += (1 - own) * user.load * share.rate;
    fastest = std::max(fastest, (1 - own) * share.rate);
  }
  loads_[id].now = own_load + other_load;
  if (own_weight == 0 && other_load <= resource.capacity * (1 + tolerance_)) return kUnbounded;
  if (resource.capacity - other_load >= fastest * own_weight && own_weight > 0) {
    return (resource.capacity - other_load) / own_weight;
  }
  double level = fastest;
  for (bool first = true;; first = false) {
    double weight = own_weight;
    double fixed_load = 0;
    for (const User& user : users_[id]) {
      const Share& share = shares_[user.node];
      if (share.owner == id) continue;
      if (share.rate >= level) {
        weight += user.load;
      } else {
        fixed_load += user.load * share.rate;
      }
    }
    if (weight == 0) return level;
    const double next = std::max(0.0, (resource.capacity - fixed_load) / weight);
    if (!first && next <= level) return level;
    level = next;
  }
}

void FairShare::set_rate(Node node, double rate) {
  const double before = std::exchange(shares_[node].rate, rate);
  report(node);
  const std::span<Load> loads = loads_;
  double& fastest_at_owner = loads[shares_[node].owner].fastest;
  const double of_others = fastest_at_owner;
  for (const Edge& edge : edges_[node]) {
    Load& load = loads[edge.resource];
    load.now += edge.load * (rate - before);
    load.fastest = std::max(load.fastest, rate);
    if (load.now <= load.alarm) continue;
    set_alarm(edge.resource);
    const Resource& resource = resources_[edge.resource];
    if (load.now > load.alarm) unsettle(edge.resource, resource.owned > 0 ? resource.level : before);
  }
  fastest_at_owner = of_others;
}

void FairShare::report(Node node) {
  if (shares_[node].reported) return;
  shares_[node].reported = true;
  changed_.push_back(node);
}

}  // namespace podsim
