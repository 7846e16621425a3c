#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/sim/time.h"
#include "topology/graph/fabric.h"

namespace podsim {

using DeadLinkSetId = Id<struct DeadLinkSetTag>;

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

  static double factor_at(const History& history, Duration time);
  static std::uint64_t fingerprint(const History& history);

 private:
  void add(const Fabric& fabric, const Fault& fault);
  void add_cable(const Fabric& fabric, int slice, int link, const Interval& interval);
  void add_chip(const Fabric& fabric, ChipId chip, const Interval& interval);
  void find_changes(const Layout& layout);

  std::map<LinkId, History> links_;
  std::map<ChipId, History> chips_;
  std::vector<Change> changes_;
  IdVector<DeadLinkSetId, std::vector<LinkId>> dead_link_sets_;
};

}  // namespace podsim
