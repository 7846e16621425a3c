#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "analysis/timeline/timeline.pb.h"
#include "models/pod/result/run_subject.h"

namespace podsim {

// All of the ids 0 to count - 1, or some of them in order.
template <typename Key>
class Subset {
 public:
  explicit Subset(std::size_t count) : count_(count) {}
  explicit Subset(std::vector<Key> ids) : ids_(std::move(ids)) {
    std::sort(ids_.begin(), ids_.end());
    ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
    count_ = ids_.size();
  }

  std::size_t size() const { return count_; }
  Key operator[](std::size_t index) const { return ids_.empty() ? static_cast<Key>(index) : ids_[index]; }

  // Nothing if it is left out.
  std::optional<int> index_of(Key id) const {
    if (ids_.empty()) return count_ == 0 ? std::nullopt : std::optional<int>(id);
    const auto found = std::lower_bound(ids_.begin(), ids_.end(), id);
    return found != ids_.end() && *found == id ? std::optional<int>(found - ids_.begin()) : std::nullopt;
  }

 private:
  std::vector<Key> ids_;
  std::size_t count_ = 0;
};

// The part of a run that its timeline shows: a stretch of time, some devices, and the links of their chips. The file
// has a row for each of their classes.
struct Selection {
  // Errors name fields of `options`.
  Selection(const RunSubject& run, const TimelineOptions& options);

  bool covers(Duration start, Duration end) const { return end >= from && start <= to; }
  Duration within_window(Duration time) const { return std::clamp(time, from, to) - from; }

  Duration from;
  Duration to;
  Subset<int> devices;  // By their ranks.
  Subset<LinkId> links;
  Subset<DeviceClassId> rows;
  Subset<LinkClassId> link_rows;
};

// The chip at one end of a link; nothing for a switch or a host.
std::optional<ChipId> chip_at(const Fabric& fabric, LinkId link, std::optional<Node> end);

}  // namespace podsim
