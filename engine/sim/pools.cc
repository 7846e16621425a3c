// How flows join and leave the pools of a FairShare. No rate changes here but through set_rate().

#include <algorithm>
#include <utility>

#include "engine/sim/fair_share.h"

namespace podsim {

double FairShare::pooled_load(FlowId flow, ResourceId id) const {
  const std::vector<Edge>& edges = edges_[node_of(flow)];
  const auto found = std::ranges::lower_bound(edges, id, {}, &Edge::resource);
  return found != edges.end() && found->resource == id ? found->load : 0;
}

// Notes which of the pool's edges is on each of its resources. Other entries are stale: their edge is on another one.
void FairShare::index_edges(Node pool) {
  for (int edge = 0; edge < std::ssize(edges_[pool]); ++edge) edge_on_resource_[edges_[pool][edge].resource] = edge;
}

// The largest pool takes in the rest, so that a flow seldom moves.
void FairShare::pool_owned_flows(ResourceId id) {
  std::optional<PoolId> largest;
  std::vector<PoolId> smaller;
  moving_.clear();
  for (const User& user : users_[id]) {
    if (shares_[user.node].owner != id) continue;
    if (!is_pool(user.node)) {
      moving_.push_back(flow_at(user.node));
      continue;
    }
    const PoolId pool = pool_at(user.node);
    if (!largest) {
      largest = pool;
    } else {
      const bool is_larger = pools_[pool].members.size() > pools_[*largest].members.size();
      smaller.push_back(is_larger ? std::exchange(*largest, pool) : pool);
    }
  }
  for (const PoolId pool : smaller) {
    const std::size_t before = moving_.size();
    moving_.insert(moving_.end(), pools_[pool].members.begin(), pools_[pool].members.end());
    leave_pool(pool, std::span(moving_).subspan(before));
  }
  if (!largest) {
    largest = pools_.acquire();
    const Node node = node_of_pool(*largest);
    make_room(node);
    shares_[node].rate = resources_[id].level;
    shares_[node].owner = id;
    count_owned(id, 1);
    report(node);
  }
  index_edges(node_of_pool(*largest));
  for (const FlowId flow : moving_) join_pool(*largest, flow);
}

// Call index_edges() for the pool first.
void FairShare::join_pool(PoolId id, FlowId flow) {
  const Node node = node_of(flow);
  const Node pool_node = node_of_pool(id);
  Pool& pool = pools_[id];
  std::vector<Edge>& sums = edges_[pool_node];
  if (shares_[node].rate != shares_[pool_node].rate) set_rate(node, shares_[pool_node].rate);
  for (const Edge& edge : edges_[node]) {
    detach(edge);
    int& at = edge_on_resource_[edge.resource];
    if (at >= std::ssize(sums) || sums[at].resource != edge.resource) {
      at = static_cast<int>(sums.size());
      sums.push_back({edge.resource, 0, 0});
      pool.flows_on_edge.push_back(0);
      attach(pool_node, at);
    }
    users_[edge.resource][sums[at].position].load = sums[at].load += edge.load;
    ++pool.flows_on_edge[at];
  }
  if (!std::ranges::is_sorted(edges_[node], {}, &Edge::resource)) std::ranges::sort(edges_[node], {}, &Edge::resource);
  count_owned(shares_[node].owner, -1);
  pool_of_[flow] = id;
  place_in_pool_[flow] = static_cast<int>(pool.members.size());
  pool.members.push_back(flow);
  report(node);
}

// Each flow keeps the pool's rate and owner.
void FairShare::leave_pool(PoolId id, std::span<const FlowId> flows) {
  constexpr double kMostCancellation = 1e-3;
  const Node pool_node = node_of_pool(id);
  Pool& pool = pools_[id];
  std::vector<Edge>& sums = edges_[pool_node];
  const auto drop_edge = [&](int at) {
    detach(sums[at]);
    sums[at] = sums.back();
    pool.flows_on_edge[at] = pool.flows_on_edge.back();
    sums.pop_back();
    pool.flows_on_edge.pop_back();
    if (at < std::ssize(sums))
      users_[sums[at].resource][sums[at].position].edge = edge_on_resource_[sums[at].resource] = at;
  };
  index_edges(pool_node);
  for (const FlowId flow : flows) {
    place_in_pool_[pool.members.back()] = place_in_pool_[flow];
    pool.members[place_in_pool_[flow]] = pool.members.back();
    pool.members.pop_back();
    pool_of_[flow].reset();
    const Node node = node_of(flow);
    for (int index = 0; index < std::ssize(edges_[node]); ++index) {
      const Edge& edge = edges_[node][index];
      const int at = edge_on_resource_[edge.resource];
      if (--pool.flows_on_edge[at] == 0) {
        drop_edge(at);
      } else {
        double& sum = sums[at].load;
        sum -= edge.load;
        if (sum < kMostCancellation * edge.load) {  // What is left may be mostly rounding, so it is summed afresh.
          sum = 0;
          for (const FlowId member : pool.members) sum += pooled_load(member, edge.resource);
        }
        users_[edge.resource][sums[at].position].load = sum;
      }
      attach(node, index);
    }
    shares_[node].rate = shares_[pool_node].rate;
    shares_[node].owner = shares_[pool_node].owner;
    count_owned(shares_[node].owner, 1);
    report(node);
  }
  if (!pool.members.empty()) return;
  count_owned(shares_[pool_node].owner, -1);
  pools_.release(id);
}

// The resource takes over those members that use it.
void FairShare::take_from_pool(PoolId id, ResourceId resource) {
  moving_.clear();
  for (const FlowId flow : pools_[id].members) {
    if (pooled_load(flow, resource) > 0) moving_.push_back(flow);
  }
  leave_pool(id, moving_);
  for (const FlowId flow : moving_) {
    take_over(node_of(flow), resource);
    set_rate(node_of(flow), resources_[resource].level);
  }
}

}  // namespace podsim
