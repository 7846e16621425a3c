#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/collectives/least_cost.h"
#include "models/collectives/passes.h"
#include "models/collectives/phase.h"
#include "models/collectives/spanning_trees.h"
#include "models/program/program.pb.h"
#include "models/stacks/stack.pb.h"

namespace podsim {

// The devices of one collective, and the traffic of each kind and algorithm among them.
//
// A group that has as many members in each of several scale-up domains is hierarchical: it reduces within domains,
// exchanges the shards with its counterparts over the data-centre network, and gathers within domains again.
class CollectiveGroup {
 public:
  // It has `unbuilt_members` more, in further slices that are like the last one of `members`.
  // `interleaved` says that other groups run beside this one.
  CollectiveGroup(const Fabric& fabric, const Stack& stack, std::vector<DeviceId> members, int unbuilt_members,
                  bool interleaved);

  int size() const { return static_cast<int>(members_.size()) + unbuilt_members_; }

  // What the stack chooses from, the preferred first.
  std::vector<Collective::Algorithm> candidates(Collective::Kind kind) const;

  // Every other algorithm that differs from those on this group.
  std::vector<Collective::Algorithm> other_algorithms(Collective::Kind kind) const;

  // A lower bound on its phases within a domain.
  LeastCost least_cost_of(Collective::Kind kind, Collective::Algorithm algorithm, bool has_neighbours) const;

  // Why the algorithm cannot run on this group, if it cannot. Only one that can may be asked for its phases.
  std::optional<std::string> obstacle(Collective::Kind kind, Collective::Algorithm algorithm) const;

  // The algorithm as it comes out on this group: a ring along an axis that does not wrap is a line.
  std::string algorithm_name(Collective::Algorithm algorithm) const;

  std::vector<Phase> phases(Collective::Kind kind, Collective::Algorithm algorithm, Router& router) const;

 private:
  Collective::Algorithm realised(Collective::Algorithm algorithm) const;
  Grid grid_for(int domain, Collective::Algorithm algorithm) const;
  const std::optional<SpanningTrees>& spanning_trees(int domain) const;
  int domains() const { return size() / domains_.front().size(); }

  Pass round_one_ring(Pass pass, const Grid& grid) const;
  Pass shard_pass(int domain, Flow flow, Collective::Algorithm algorithm, Router& router) const;
  Phase whole_array_all_reduce(Collective::Algorithm algorithm, Router& router) const;
  Phase within_domains(Flow flow, Collective::Algorithm algorithm, Router& router,
                       std::optional<int> skipped = {}) const;
  Phase between_domains(int passes, bool straight, Router& router) const;
  double send_to_counterparts(double bytes, bool to_all, Router& router) const;
  Phase all_to_all(Router& router) const;
  std::vector<Phase> broadcast(Collective::Algorithm algorithm, Router& router) const;

  const Fabric& fabric_;
  std::vector<DeviceId> members_;
  int unbuilt_members_;
  bool interleaved_;
  bool is_one_ring_ = false;   // See Stack.one_ring_below_a_cube.
  std::vector<Grid> domains_;  // Of equal size; or one ring of all members, where they are not.

  // By domain. Each takes a search, which is made when it is first needed.
  mutable std::map<int, Grid> rings_;
  mutable std::map<int, std::optional<SpanningTrees>> spanning_trees_;
};

// A permute of any pairs, all at the pace of the slowest.
Phase permute_phase(std::span<const std::pair<DeviceId, DeviceId>> pairs, Router& router);

}  // namespace podsim
