#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/sim/time.h"
#include "topology/graph/fabric.h"

namespace podsim {

using DeadLinkSetId = Id<struct DeadLinkSetTag>;

// Routes are worked out once for each set of dead links, or with adaptive routing for each change of rates.
using RouteSetId = Id<struct RouteSetTag>;
inline constexpr int kMostRouteSets = 256;

// What is slow or dead, and when. Faults that overlap multiply.
class Faults {
 public:
  struct Interval {
    double factor;
    Duration from;
    Duration until;
  };
  using History = std::vector<Interval>;

  // From `time` on, the dead links are those of this set.
  struct Change {
    Duration time;
    DeadLinkSetId dead_links;
  };

  // Errors name fields of `layout`.
  Faults(const Fabric& fabric, const Layout& layout);

  bool empty() const { return links_.empty() && chips_.empty(); }
  const std::map<LinkId, History>& links() const { return links_; }
  const std::map<ChipId, History>& chips() const { return chips_; }

  // Each instant at which some rate changes, beginning with time zero.
  const std::vector<Change>& changes() const { return changes_; }

  // Each distinct set of dead links.
  const IdVector<DeadLinkSetId, std::vector<LinkId>>& dead_link_sets() const { return dead_link_sets_; }

  int route_sets(Routing routing) const {
    return static_cast<int>(routing == ADAPTIVE ? changes_.size() : dead_link_sets_.size());
  }
  DeadLinkSetId dead_links_in(RouteSetId routes, Routing routing) const {
    return routing == ADAPTIVE ? changes_[routes].dead_links : DeadLinkSetId(static_cast<int>(routes));
  }
  RouteSetId route_set(std::size_t change, Routing routing) const {
    return routing == ADAPTIVE ? RouteSetId(change) : RouteSetId(static_cast<int>(changes_[change].dead_links));
  }

  double link_factor(LinkId link, Duration time) const;
  static double factor_at(const History& history, Duration time);
  static std::uint64_t fingerprint(const History& history);

 private:
  void add(const Fabric& fabric, const Fault& fault);
  void add_cable(const Fabric& fabric, int slice, int link, const Interval& interval);
  void add_cables_of(const Fabric& fabric, int slice, Node node, const Interval& interval);
  void add_cables_between(const Fabric& fabric, int slice, const Fault::Ends& ends, const Interval& interval);
  void add_chip(const Fabric& fabric, ChipId chip, const Interval& interval);
  void find_changes(const Layout& layout);

  std::map<LinkId, History> links_;
  std::map<ChipId, History> chips_;
  std::vector<Change> changes_;
  IdVector<DeadLinkSetId, std::vector<LinkId>> dead_link_sets_;
};

}  // namespace podsim
