#pragma once

#include <cstdint>
#include <queue>
#include <span>
#include <vector>

#include "engine/base/ids.h"

namespace podsim {

using ResourceId = Id<struct ResourceTag>;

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
class FairShare {
 public:
  using FlowId = int;

  ResourceId add_resource(double capacity);
  void set_capacity(ResourceId resource, double capacity);

  // The caller chooses small ids, and may reuse one after removing it. Demands are positive, on distinct resources.
  void add(FlowId flow, std::span<const Demand> demands);
  void remove(FlowId flow);

  // Settles all rates, and returns the flows whose rate may have changed.
  std::span<const FlowId> solve();

  double rate(FlowId flow) const { return shares_[flow].rate; }
  double load(ResourceId resource) const { return resources_[resource].load; }

 private:
  struct Edge {
    ResourceId resource;
    int position;  // Among the resource's users.
    double load;
  };
  struct User {
    FlowId flow;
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
    double load = 0;
    double level = 0;
    int owned = 0;
    bool unsettled = false;
  };
  struct Unsettled {
    float level;
    ResourceId resource;
    bool operator<(const Unsettled& other) const { return level > other.level; }
  };

  void unsettle(ResourceId id, double level);
  void relax(ResourceId id);
  double fill_level(ResourceId id);
  void set_rate(FlowId flow, double rate);
  void report(FlowId flow);

  std::vector<Resource> resources_;
  std::vector<std::vector<User>> users_;
  std::vector<Share> shares_;
  std::vector<std::vector<Edge>> edges_;
  std::priority_queue<Unsettled> unsettled_;
  std::vector<FlowId> changed_;
  std::vector<FlowId> solved_;
};

}  // namespace podsim
