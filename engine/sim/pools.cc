// How flows join and leave the pools of a FairShare. A flow takes its pool's rate, and no pool's rate changes here.

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/sim/fair_share.h"

namespace podsim {

void FairShare::open_pool(ResourceId owner, double rate) {
  const PoolId id = pools_.acquire();
  rates_.resize(pools_.end_id());
  rates_[id] = rate;
  set_pool(owner, id);
}

// Notes which of the pool's edges is on each of its resources. The entries of other resources are left stale.
void FairShare::index_edges(PoolId id) {
  const std::vector<Edge>& edges = pools_[id].edges;
  for (int edge = 0; edge < std::ssize(edges); ++edge) edge_on_resource_[edges[edge].resource] = edge;
}

// A compensated sum, by Knuth's TwoSum.
void FairShare::add_load(PoolId id, int edge, double load) {
  Edge& total = pools_[id].edges[edge];
  double& rounding = pools_[id].sums[edge].rounding;
  const double sum = total.load + load;
  const double added = sum - total.load;
  rounding += (total.load - (sum - added)) + (load - added);
  total.load = sum + rounding;
  rounding -= total.load - sum;
  users_[total.resource][total.position].load = total.load;
}

// A flow of this rate has come or gone.
void FairShare::change_load(ResourceId id, double change, double rate) {
  Load& load = loads_[id];
  load.now = users_[id].empty() ? 0 : load.now + change * rate;
  if (load.now > load.alarm) unsettle(id, resources_[id].pool ? resources_[id].level : rate);
}

void FairShare::join_pool(PoolId id, std::span<const FlowId> flows) {
  Pool& pool = pools_[id];
  const double rate = rates_[id];
  index_edges(id);
  pool.edges.reserve(flows_[flows.front()].demands.size());
  pool.sums.reserve(pool.edges.capacity());
  for (const FlowId flow : flows) {
    for (const auto& [resource, load] : flows_[flow].demands) {
      int& at = edge_on_resource_[resource];
      if (at < std::ssize(pool.edges) && pool.edges[at].resource == resource) {
        add_load(id, at, load);
        ++pool.sums[at].flows;
        pool.sums[at].ids ^= flow;
      } else {
        at = static_cast<int>(pool.edges.size());
        pool.edges.push_back({resource, static_cast<int>(users_[resource].size()), load});
        pool.sums.push_back({.flows = 1, .ids = flow});
        users_[resource].push_back({id, at, load});
      }
      if (rate == 0) continue;
      loads_[resource].fastest = std::max(loads_[resource].fastest, rate);
      change_load(resource, load, rate);
    }
    flows_[flow].pool = id;
    flows_[flow].place = static_cast<int>(pool.members.size());
    pool.members.push_back(flow);
    if (!std::exchange(flows_[flow].reported, true)) changed_flows_.push_back(flow);
  }
  resources_[pool.owner].quick_relaxes_left = 0;
  report(id);
}

void FairShare::drop_edge(Pool& pool, int edge) {
  const auto [resource, position, load] = pool.edges[edge];
  std::vector<User>& users = users_[resource];
  if (position + 1 < std::ssize(users)) {
    const User& moved = users[position] = users.back();
    pools_[moved.pool].edges[moved.edge].position = position;
  }
  users.pop_back();
  if (edge + 1 < std::ssize(pool.edges)) {
    const Edge& moved = pool.edges[edge] = pool.edges.back();
    pool.sums[edge] = pool.sums.back();
    users_[moved.resource][moved.position].edge = edge_on_resource_[moved.resource] = edge;
  }
  pool.edges.pop_back();
  pool.sums.pop_back();
}

void FairShare::leave_pool(PoolId id, std::span<const FlowId> flows) {
  Pool& pool = pools_[id];
  const bool ends = flows.size() == pool.members.size();
  if (ends) set_pool(pool.owner, std::nullopt);
  resources_[pool.owner].quick_relaxes_left = 0;
  index_edges(id);
  for (const FlowId flow : flows) {
    const int place = flows_[pool.members.back()].place = flows_[flow].place;
    pool.members[place] = pool.members.back();
    pool.members.pop_back();
    // Backwards, since the edges that a flow has brought are then the last.
    for (const auto& [resource, load] : std::views::reverse(flows_[flow].demands)) {
      const int at = edge_on_resource_[resource];
      if (--pool.sums[at].flows == 0) {
        drop_edge(pool, at);
      } else {
        add_load(id, at, -load);
        pool.sums[at].ids ^= flow;
      }
      change_load(resource, -load, rates_[id]);
    }
  }
  if (!ends) return;
  constexpr std::size_t kMostEdgesKept = 256;  // Else every slot would in time have room for the widest collective.
  if (pool.edges.capacity() > kMostEdgesKept) {
    pool.edges.shrink_to_fit();
    pool.sums.shrink_to_fit();
  }
  pools_.release(id);
}

// Moves the members that use the resource to `moving_`. When one is still to be found, `ids` is its id.
void FairShare::take_from_pool(User user, ResourceId resource) {
  const std::size_t before = moving_.size();
  const Pool& pool = pools_[user.pool];
  Sum unfound = pool.sums[user.edge];
  for (auto flow = pool.members.begin(); unfound.flows > 1; ++flow) {
    const std::span<const Demand> demands = flows_[*flow].demands;
    if (std::ranges::find(demands, resource, &Demand::resource) == demands.end()) continue;
    moving_.push_back(*flow);
    --unfound.flows;
    unfound.ids ^= *flow;
  }
  moving_.push_back(unfound.ids);
  leave_pool(user.pool, std::span(moving_).subspan(before));
}

}  // namespace podsim
