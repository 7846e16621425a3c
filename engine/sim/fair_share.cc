#include "engine/sim/fair_share.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/base/check.h"

namespace podsim {
namespace {

// Relative differences below this are rounding, and are not passed on.
constexpr double kTolerance = 1e-12;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

}  // namespace

ResourceId FairShare::add_resource(double capacity) {
  resources_.push_back({.capacity = capacity});
  users_.emplace_back();
  return ResourceId(resources_.size() - 1);
}

void FairShare::set_capacity(ResourceId resource, double capacity) {
  resources_[resource].capacity = capacity;
  unsettle(resource, 0);
}

void FairShare::add(FlowId flow, std::span<const Demand> demands) {
  if (flow >= static_cast<FlowId>(shares_.size())) {
    shares_.resize(flow + 1);
    edges_.resize(flow + 1);
  }
  // Any owner leads to the same rates; a good guess gets there sooner.
  ResourceId owner = demands.front().resource;
  double tightest = kUnbounded;
  std::vector<Edge>& edges = edges_[flow];
  edges.reserve(demands.size());
  for (const auto& [id, load] : demands) {
    const Resource& resource = resources_[id];
    std::vector<User>& users = users_[id];
    users.push_back({flow, static_cast<int>(edges.size()), load});
    edges.push_back({id, static_cast<int>(users.size()) - 1, load});
    const double room =
        std::max(resource.capacity - resource.load, resource.capacity / static_cast<double>(users.size()));
    if (room / load < tightest) {
      tightest = room / load;
      owner = id;
    }
  }
  shares_[flow].rate = 0;
  shares_[flow].owner = owner;
  ++resources_[owner].owned;
  unsettle(owner, 0);
  report(flow);
}

void FairShare::remove(FlowId flow) {
  Share& share = shares_[flow];
  --resources_[share.owner].owned;
  for (const Edge& edge : edges_[flow]) {
    std::vector<User>& users = users_[edge.resource];
    const User moved = users.back();
    users[edge.position] = moved;
    edges_[moved.flow][moved.edge].position = edge.position;
    users.pop_back();
    Resource& resource = resources_[edge.resource];
    resource.load = users.empty() ? 0 : resource.load - edge.load * share.rate;
    if (resource.owned > 0) unsettle(edge.resource, resource.level);
  }
  edges_[flow].clear();
  share.rate = 0;
}

std::span<const FairShare::FlowId> FairShare::solve() {
  while (!unsettled_.empty()) {
    const ResourceId id = unsettled_.top().resource;
    unsettled_.pop();
    relax(id);
    resources_[id].unsettled = false;
  }
  solved_.clear();
  for (const FlowId flow : changed_) {
    shares_[flow].reported = false;
    if (!edges_[flow].empty()) solved_.push_back(flow);
  }
  changed_.clear();
  return solved_;
}

void FairShare::unsettle(ResourceId id, double level) {
  if (resources_[id].unsettled) return;
  resources_[id].unsettled = true;
  unsettled_.push({static_cast<float>(level), id});
}

void FairShare::relax(ResourceId id) {
  const double level = fill_level(id);
  if (level == kUnbounded) return;
  Resource& resource = resources_[id];
  resource.level = level;
  const double rounding = 1e-9 * (resource.load + resource.capacity);
  const double ceiling = level * (1 + kTolerance);
  for (const User& user : users_[id]) {
    Share& share = shares_[user.flow];
    if (share.owner != id) {
      if (share.rate <= ceiling) continue;
      --resources_[share.owner].owned;
      ++resource.owned;
      share.owner = id;
    }
    if (std::abs(share.rate - level) > level * kTolerance) set_rate(user.flow, level);
  }
  check_invariant(resource.load <= resource.capacity + rounding, "no resource is loaded past its capacity");
}

// The level at which the resource is just full, if its own flows run at that level and the others at no more.
// Load is concave and piecewise linear in the level, so Newton's steps climb to it and end after a few.
double FairShare::fill_level(ResourceId id) {
  Resource& resource = resources_[id];
  double own_weight = 0;
  double own_load = 0;
  double other_load = 0;
  double fastest = 0;
  for (const User& user : users_[id]) {
    const Share& share = shares_[user.flow];
    const double own = share.owner == id ? 1 : 0;
    own_weight += own * user.load;
    own_load += own * user.load * share.rate;
    other_load += (1 - own) * user.load * share.rate;
    fastest = std::max(fastest, (1 - own) * share.rate);
  }
  resource.load = own_load + other_load;
  if (own_weight == 0 && other_load <= resource.capacity * (1 + kTolerance)) return kUnbounded;
  if (resource.capacity - other_load >= fastest * own_weight && own_weight > 0) {
    return (resource.capacity - other_load) / own_weight;
  }
  double level = fastest;
  for (bool first = true;; first = false) {
    double weight = own_weight;
    double fixed_load = 0;
    for (const User& user : users_[id]) {
      const Share& share = shares_[user.flow];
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

void FairShare::set_rate(FlowId flow, double rate) {
  const double before = shares_[flow].rate;
  shares_[flow].rate = rate;
  report(flow);
  for (const Edge& edge : edges_[flow]) {
    Resource& resource = resources_[edge.resource];
    resource.load += edge.load * (rate - before);
    if (resource.unsettled) continue;
    if (resource.owned > 0) {
      unsettle(edge.resource, resource.level);
    } else if (resource.load > resource.capacity * (1 + kTolerance)) {
      unsettle(edge.resource, before);
    }
  }
}

void FairShare::report(FlowId flow) {
  if (shares_[flow].reported) return;
  shares_[flow].reported = true;
  changed_.push_back(flow);
}

}  // namespace podsim
