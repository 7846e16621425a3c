#pragma once

#include <optional>

#include "engine/sim/engine.h"
#include "models/pod/prepare/phase_folder.h"

namespace podsim {

// Bytes on their way: a collective's phase, a flow or a cache. They have arrived when they have both crossed their
// links and passed HBM, and their route may change meanwhile.
struct Transit {
  std::optional<ActivityId> on_links;
  int in_hbm = 0;         // Its activities there.
  double share_left = 1;  // Of the bytes, when they were last routed.
  double seconds = 0;     // Of work on links, to move those.

  // Of the work on links, or in HBM. It returns whether the bytes have arrived with that.
  bool end_part(bool was_in_hbm) {
    if (was_in_hbm) --in_hbm;
    if (!was_in_hbm) on_links.reset();
    return !on_links && in_hbm == 0;
  }

  // A route that is cut has work on a resource with no capacity, so it waits for the links to recover.
  Work work_on(const FoldedPhase& route, double bytes, double time_scale = 1) {
    seconds = route.cut && share_left > 0 ? 1 : route.on_links.seconds_per_byte * bytes * share_left * time_scale;
    return {seconds, route.on_links.demands};
  }

  // Call this before the route changes, with the seconds of work that are left. It returns those that were done.
  double stop_for_new_route(double left) {
    if (seconds > 0) share_left *= left / seconds;
    return seconds - left;
  }
};

}  // namespace podsim
