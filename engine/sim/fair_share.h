#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <queue>
#include <span>
#include <vector>

#include "engine/base/ids.h"
#include "engine/sim/slab.h"

namespace podsim {

using ResourceId = Id<struct ResourceTag>;
using PoolId = Id<struct PoolTag>;

// The share of a resource's nominal capacity that a flow takes when it runs at rate 1.
struct Demand {
  ResourceId resource;
  double load;
};

// Max-min fair rates, kept up to date as flows come and go:
//
//   for each resource, the sum over its flows of load x rate is at most its capacity, and
//   each flow has a bottleneck: a full resource on which no other flow is faster.
//
// Every flow is owned by the resource thought to be its bottleneck. To relax a resource is to fill it with the flows
// that it owns while the others keep their rates, and to take over any that are faster than the resulting level. A
// changed rate unsettles only those other resources that own flows or are now overfull, so work stays near the change.
// When nothing is unsettled both conditions hold, and they have one solution. Low levels go first, as they do not
// depend on high ones.
//
// The flows that a crowded resource owns have one rate, so they join a pool, which acts as one flow with their loads
// summed. A change of rate then costs the same however many flows it concerns.
class FairShare {
 public:
  using FlowId = int;

  // Relative differences below this are rounding.
  static constexpr double kExact = 1e-12;

  struct Changes {
    std::span<const FlowId> flows;  // Those that joined or left a pool, or are in none and may have a new rate.
    std::span<const PoolId> pools;  // Those that may have a new rate.
  };

  // A rate that changes by a smaller share than `tolerance` is left as it is, so both conditions hold only that nearly.
  explicit FairShare(double tolerance = kExact) : tolerance_(std::max(tolerance, kExact)) {}

  ResourceId add_resource(double capacity);
  void set_capacity(ResourceId resource, double capacity);

  // The caller chooses small ids, and may reuse one after removing it. Demands are positive, on distinct resources.
  void add(FlowId flow, std::span<const Demand> demands);
  void remove(FlowId flow);

  // Settles all rates.
  Changes solve();

  std::optional<PoolId> pool_of(FlowId flow) const { return pool_of_[flow]; }
  double pool_rate(PoolId pool) const { return shares_[node_of_pool(pool)].rate; }
  double rate(FlowId flow) const { return pool_of_[flow] ? pool_rate(*pool_of_[flow]) : shares_[node_of(flow)].rate; }
  double load(ResourceId resource) const { return loads_[resource].now; }

  template <typename Visit>
  void for_each_resource(PoolId pool, Visit visit) const {
    for (const Edge& edge : edges_[node_of_pool(pool)]) visit(edge.resource);
  }

 private:
  // What has a rate of its own: a flow that is in no pool, or a pool. The two kinds alternate.
  using Node = int;
  static constexpr int kFewestToPool = 4;  // Joining costs a pass over a flow's edges, so a few flows stay apart.
  static Node node_of(FlowId flow) { return 2 * flow; }
  static Node node_of_pool(PoolId pool) { return 2 * pool + 1; }
  static bool is_pool(Node node) { return (node & 1) != 0; }
  static FlowId flow_at(Node node) { return node / 2; }
  static PoolId pool_at(Node node) { return PoolId(node / 2); }

  struct Edge {
    ResourceId resource;
    int position;  // Among the resource's users.
    double load;
  };
  struct User {
    Node node;
    int edge;
    double load;
  };
  struct Share {
    double rate = 0;
    ResourceId owner;
    bool reported = false;
  };
  struct Resource {
    double capacity = 1;
    double level = 0;
    int owned = 0;
    bool unsettled = false;

    // What the last full look found, while the resource owns the same nodes. Its level then follows from its load.
    int quick_looks_left = 0;
    double own_weight = 0;
    std::array<Node, kFewestToPool - 1> nodes{};
  };

  // What the innermost loop needs of a resource. A load past `alarm` calls for a closer look.
  struct Load {
    double now = 0;
    double alarm = 0;
    double fastest = 0;  // No node that another resource owns is faster.
  };

  // One of a pool's edges, whose load is the sum of its members'.
  struct PooledEdge {
    int flows = 0;
    double rounding = 0;  // What that sum has lost. With it, a heavy flow that leaves takes no light one's load along.
  };

  // Its members keep their edges, in order of resource, but are not among the resources' users.
  struct Pool {
    std::vector<FlowId> members;
    std::vector<PooledEdge> edges;
  };

  void make_room(Node node);
  void attach(Node node, int edge);
  void detach(const Edge& edge);
  void unsettle(ResourceId id, double level);
  void set_alarm(ResourceId id);
  void add_pooled_load(PoolId id, int edge, double load);
  void count_owned(ResourceId id, int change);
  bool relax_quickly(ResourceId id);
  void relax(ResourceId id);
  double fill_level(ResourceId id);
  void take_over(Node node, ResourceId id);
  void set_rate(Node node, double rate);
  void report(Node node);

  // In pools.cc.
  double pooled_load(FlowId flow, ResourceId id) const;
  void index_edges(Node pool);
  void pool_owned_flows(ResourceId id);
  void join_pool(PoolId id, FlowId flow);
  void leave_pool(PoolId id, std::span<const FlowId> flows);
  void take_from_pool(PoolId id, ResourceId resource);

  double tolerance_;
  std::vector<Resource> resources_;
  std::vector<Load> loads_;
  std::vector<std::vector<User>> users_;
  std::vector<Share> shares_;
  std::vector<std::vector<Edge>> edges_;
  std::vector<std::optional<PoolId>> pool_of_;
  std::vector<int> place_in_pool_;
  Slab<PoolId, Pool> pools_;
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> unsettled_;  // Level, then id.
  std::vector<Node> changed_;
  std::vector<FlowId> changed_flows_;
  std::vector<PoolId> changed_pools_;

  // Scratch space.
  std::vector<int> edge_on_resource_;
  std::vector<PoolId> pools_to_split_;
  std::vector<FlowId> moving_;
};

}  // namespace podsim
