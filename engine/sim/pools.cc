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

// A compensated sum, by Knuth's TwoSum.
void FairShare::add_pooled_load(PoolId id, int edge, double load) {
  Edge& total = edges_[node_of_pool(id)][edge];
  double& rounding = pools_[id].edges[edge].rounding;
  const double sum = total.load + load;
  const double added = sum - total.load;
  rounding += (total.load - (sum - added)) + (load - added);
  total.load = sum + rounding;
  rounding -= total.load - sum;
  users_[total.resource][total.position].load = total.load;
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
      pool.edges.emplace_back();
      attach(pool_node, at);
    }
    add_pooled_load(id, at, edge.load);
    ++pool.edges[at].flows;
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
  const Node pool_node = node_of_pool(id);
  Pool& pool = pools_[id];
  std::vector<Edge>& sums = edges_[pool_node];
  const auto drop_edge = [&](int at) {
    detach(sums[at]);
    sums[at] = sums.back();
    pool.edges[at] = pool.edges.back();
    sums.pop_back();
    pool.edges.pop_back();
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
      if (--pool.edges[at].flows == 0) {
        drop_edge(at);
      } else {
        add_pooled_load(id, at, -edge.load);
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
