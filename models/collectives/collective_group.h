#pragma once

#include <string>
#include <vector>

#include "models/collectives/passes.h"
#include "models/collectives/phase.h"
#include "models/program/program.pb.h"
#include "models/stacks/stack.pb.h"

namespace podsim {

// The devices of one collective, and the traffic of each kind and algorithm among them.
//
// A group that has as many members in each of several scale-up domains is hierarchical: it reduces within domains,
// exchanges the shards with its counterparts over the data-centre network, and gathers within domains again.
class CollectiveGroup {
 public:
  // With slice_copies above 1, the members are those of the first slice, and that many slices have the same.
  // `interleaved` says that other groups run beside this one.
  CollectiveGroup(const Fabric& fabric, const Stack& stack, std::vector<DeviceId> members, int slice_copies,
                  bool interleaved);

  int size() const { return static_cast<int>(members_.size()) * slice_copies_; }

  // What `auto` chooses from, the preferred first.
  std::vector<Collective::Algorithm> candidates(Collective::Kind kind) const;

  // The algorithm as it comes out on this group: a ring along an axis that does not wrap is a line.
  std::string algorithm_name(Collective::Algorithm algorithm) const;

  std::vector<Phase> phases(Collective::Kind kind, Collective::Algorithm algorithm, Router& router) const;

 private:
  Collective::Algorithm realised(Collective::Algorithm algorithm) const;
  Grid grid_for(const Grid& natural, Collective::Algorithm algorithm) const;
  int domains() const { return static_cast<int>(domains_.size()) * slice_copies_; }

  Pass round_one_ring(Pass pass, const Grid& grid) const;
  Phase whole_array_all_reduce(Collective::Algorithm algorithm, Router& router) const;
  Phase within_domains(Flow flow, Collective::Algorithm algorithm, Router& router, int skipped = -1) const;
  Phase between_domains(int passes, bool straight, Router& router) const;
  double send_to_counterparts(double bytes, bool to_all, Router& router) const;
  Phase all_to_all(Router& router) const;
  std::vector<Phase> broadcast(Collective::Algorithm algorithm, Router& router) const;

  const Fabric& fabric_;
  std::vector<DeviceId> members_;
  int slice_copies_;
  bool interleaved_;
  bool is_one_ring_ = false;   // See Stack.one_ring_below_a_cube.
  std::vector<Grid> domains_;  // Of equal size; or one ring of all members, where they are not.
};

// A permute of any pairs, all at the pace of the slowest.
Phase permute_phase(std::span<const std::pair<DeviceId, DeviceId>> pairs, Router& router);

}  // namespace podsim
