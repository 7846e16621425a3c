#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/sim/time.h"
#include "topology/graph/fabric.h"

namespace podsim {

// What is slow or dead, and when. Faults that overlap multiply.
class Faults {
 public:
  struct Spell {
    double factor;
    Duration from;
    Duration until;
  };
  using History = std::vector<Spell>;

  // From `time` on, the dead links are those of this outage.
  struct Change {
    Duration time;
    int outage;
  };

  // Errors name fields of `layout`.
  Faults(const Fabric& fabric, const Layout& layout);

  bool empty() const { return links_.empty() && chips_.empty(); }
  const std::map<LinkId, History>& links() const { return links_; }
  const std::map<ChipId, History>& chips() const { return chips_; }

  // Each instant at which some rate changes, beginning with time zero.
  const std::vector<Change>& changes() const { return changes_; }

  // Each distinct set of dead links.
  const std::vector<std::vector<LinkId>>& outages() const { return outages_; }

  static double factor_at(const History& history, Duration time);
  static std::uint64_t fingerprint(const History& history);

 private:
  void add(const Fabric& fabric, const Fault& fault);
  void add_cable(const Fabric& fabric, int slice, int link, const Spell& spell);
  void add_chip(const Fabric& fabric, ChipId chip, const Spell& spell);
  void find_changes(const Layout& layout);

  std::map<LinkId, History> links_;
  std::map<ChipId, History> chips_;
  std::vector<Change> changes_;
  std::vector<std::vector<LinkId>> outages_;
};

}  // namespace podsim
