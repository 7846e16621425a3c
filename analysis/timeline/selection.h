#pragma once

#include <vector>

#include "analysis/timeline/timeline.pb.h"
#include "models/pod/prepare/folded_run.h"

namespace podsim {

// All of the ids 0 to count - 1, or some of them in order.
class Subset {
 public:
  Subset() = default;
  explicit Subset(std::size_t count) : count_(count) {}
  explicit Subset(std::vector<int> ids);

  std::size_t size() const { return count_; }
  int operator[](std::size_t index) const { return ids_.empty() ? static_cast<int>(index) : ids_[index]; }
  int index_of(int id) const;  // kNone if it is left out.

 private:
  std::vector<int> ids_;
  std::size_t count_ = 0;
};

// The part of a run that its timeline shows: a stretch of time, some devices, and the links of their chips.
struct Selection {
  // Errors name fields of `options`.
  Selection(const FoldedRun& run, const TimelineOptions& options);

  bool covers(Duration start, Duration end) const { return end >= from && start <= to; }

  Duration from;
  Duration to;
  Subset devices;  // By their ids in the mesh.
  Subset links;
  Subset rows;
  Subset link_rows;
};

// The chip id at one end of a link, or kNone for a switch or a host.
int chip_at(const Fabric& fabric, LinkId link, Node end);

}  // namespace podsim
