#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/sim/time.h"
#include "models/collectives/phase.h"
#include "models/pod/folding.h"
#include "models/pod/pod.h"
#include "models/pod/result/time_category.h"

namespace podsim {

// One phase of a communication as the engine runs it, for a whole class of communicators at once. The work is that of
// one communicator. The load on a resource is what all of the class put on the link or device that it represents.
//
// Its bytes cross the links and go through the members' HBM as two activities, and it ends when both have. The second
// takes only what kernels leave of HBM, at any time within the phase. If the two were tied, faster links would crowd
// the same bytes into a burst that stalls compute, and better hardware could be slower.
struct FoldedPhase {
  struct Part {
    double seconds_per_byte = 0;
    std::vector<Demand> demands;
  };

  Duration latency{};
  double latency_s_per_byte = 0;
  Part on_links;
  Part in_hbm;
  std::optional<double> most_rate;  // On links, where it must leave their shares to the other groups of its op.
  TimeCategory category = TimeCategory::kIci;  // By the kind of link that limits it.
  std::optional<Cut> cut;
};

// Turns routed bytes into demands on the engine's resources, for collectives, flows and a server's caches alike.
class PhaseFolder {
 public:
  struct Use {
    const Phase& phase;
    std::span<const DeviceId> members;
  };

  PhaseFolder(const Pod& pod, const Folding& folding) : pod_(pod), folding_(folding), seconds_(folding.resources()) {}

  // Takes a use for each communicator of one class. The vectors of `folded` keep their memory.
  void fold(std::span<const Use> uses, double launch_s, FoldedPhase& folded);

 private:
  void load_links(std::span<const Use> uses);
  void take(double seconds_per_byte, FoldedPhase::Part& part);

  const Pod& pod_;
  const Folding& folding_;
  SparseSum<ResourceId> seconds_;
};

}  // namespace podsim
