#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/base/ids.h"
#include "engine/sim/level_queue.h"
#include "engine/sim/slab.h"

namespace podsim {

using ResourceId = Id<struct ResourceTag>;
using PoolId = Id<struct PoolTag>;

// The share of a resource's nominal capacity that a flow takes when it runs at rate 1.
struct Demand {
  ResourceId resource;
  double load;

  auto operator<=>(const Demand& other) const {
    return std::pair(int{resource}, load) <=> std::pair(int{other.resource}, other.load);
  }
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
// The flows that a resource owns have one rate, so they form a pool, which acts as one flow with their loads summed.
// A change of rate is then one pass over a flat array of the pool's edges, however many flows it concerns.
class FairShare {
 public:
  using FlowId = int;

  // Relative differences below this are rounding.
  static constexpr double kExact = 1e-12;

  struct Changes {
    std::span<const FlowId> flows;  // Those that are new, or may be in another pool.
    std::span<const PoolId> pools;  // Those that may have a new rate or new members.
  };

  // A rate that changes by a smaller share than `tolerance` is left as it is, so both conditions hold only that nearly.
  explicit FairShare(double tolerance = kExact) : tolerance_(std::max(tolerance, kExact)) {}

  ResourceId add_resource(double capacity);
  void set_capacity(ResourceId resource, double capacity);

  // The caller chooses small ids, and may reuse one after removing it. Demands are positive, on distinct resources,
  // and stay in place until then.
  void add(FlowId flow, std::span<const Demand> demands);
  void remove(FlowId flow);

  // Settles all rates.
  Changes solve();

  PoolId pool_of(FlowId flow) const { return flows_[flow].pool; }
  double rate(PoolId pool) const { return rates_[pool]; }
  double load(ResourceId resource) const { return loads_[resource].now; }

  template <typename Visit>
  void for_each_resource(PoolId pool, Visit visit) const {
    for (const Edge& edge : pools_[pool].edges) visit(edge.resource);
  }

 private:
  struct Flow {
    std::span<const Demand> demands;  // Empty once it is removed.
    PoolId pool;
    int place = 0;  // Among the pool's members.
    bool reported = false;
  };

  // A pool's use of a resource, as each of the two sees it. The load is the sum of the members'.
  struct Edge {
    ResourceId resource;
    int position;  // Among the resource's users.
    double load;
  };
  struct User {
    PoolId pool;
    int edge;
    double load;
  };
  struct Sum {
    int flows = 0;
    FlowId ids = 0;       // The exclusive or of theirs, which finds the last without a search.
    double rounding = 0;  // What the load has lost. With it, a heavy flow that leaves takes no light one's load along.
  };

  struct Pool {
    std::vector<Edge> edges;
    ResourceId owner;
    bool reported = false;
    std::vector<Sum> sums;  // Of each edge.
    std::vector<FlowId> members;
  };
  struct Resource {
    double capacity = 1;
    double level = 0;
    std::optional<PoolId> pool;
    bool unsettled = false;

    // What relax() has last found, while the pool has the same members. With it, relax_quickly() needs only the load.
    int quick_relaxes_left = 0;
    double own_weight = 0;
  };

  // What the innermost loop needs of a resource. A load past `alarm` calls for a closer look.
  struct Load {
    double now = 0;
    double alarm = 0;
    double fastest = 0;  // No pool that another resource owns is faster.
  };

  ResourceId guess_bottleneck(std::span<const Demand> demands) const;
  void unsettle(ResourceId id, double level);
  void set_alarm(ResourceId id);
  void set_pool(ResourceId id, std::optional<PoolId> pool);
  bool relax_quickly(ResourceId id);
  void relax(ResourceId id);
  double fill_level(ResourceId id);
  void take_over(ResourceId id);
  void set_rate(PoolId id, double rate);
  void report(PoolId id);

  // In pools.cc.
  void open_pool(ResourceId owner, double rate);
  void index_edges(PoolId id);
  void add_load(PoolId id, int edge, double load);
  void change_load(ResourceId id, double change, double rate);
  void drop_edge(Pool& pool, int edge);
  void join_pool(PoolId id, std::span<const FlowId> flows);
  void leave_pool(PoolId id, std::span<const FlowId> flows);
  void take_from_pool(User user, ResourceId resource);

  double tolerance_;
  std::vector<Resource> resources_;
  std::vector<Load> loads_;
  std::vector<std::vector<User>> users_;
  std::vector<Flow> flows_;
  Slab<PoolId, Pool> pools_;
  std::vector<double> rates_;  // Of each pool.
  LevelQueue unsettled_;
  std::vector<FlowId> changed_flows_;
  std::vector<PoolId> changed_pools_;

  // Scratch space.
  std::vector<int> edge_on_resource_;
  std::vector<ResourceId> alarmed_;
  std::vector<User> faster_;
  std::vector<FlowId> moving_;
  std::vector<FlowId> reported_flows_;
  std::vector<PoolId> reported_pools_;
};

}  // namespace podsim
