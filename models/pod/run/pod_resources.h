#pragma once

#include <string>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/folding.h"
#include "models/pod/pod.h"

namespace podsim {

// A pod's units and links as resources of an engine, each at the share of its nominal rate that is sustained. It lets
// the pod's faults come and go.
class PodResources final : public Actor {
 public:
  // The engine must have no resources yet. All three must outlive this.
  PodResources(const Pod& pod, const Folding& folding, Engine& engine);

  const Folding& folding() const { return folding_; }
  DeadLinkSetId dead_links() const { return pod_.faults.changes()[change_].dead_links; }
  RouteSetId routes(Routing routing) const { return pod_.faults.route_set(change_, routing); }

  // Wakes the actor whenever faults change.
  void add_listener(Actor& actor) { listeners_.push_back(&actor); }

  // A line for each chip that is dead now.
  std::vector<std::string> dead_chips() const;

 private:
  void activity_ended(Engine::Tag /*tag*/) override {}
  void settle() override;
  void apply_faults();

  const Pod& pod_;
  const Folding& folding_;
  std::size_t change_ = 0;
  std::vector<Actor*> listeners_;
};

}  // namespace podsim
