#pragma once

#include <vector>

#include "analysis/timeline/selection.h"
#include "models/pod/outcome.h"

namespace podsim {

// What each step put on each row of links. Unfolded that is huge, so it is worked out for one step at a time.
class TrafficTable {
 public:
  struct Entry {
    int step;
    int link_row;  // Its index among those shown.
    double bytes;
  };

  TrafficTable(const FoldedRun& run, const Outcome& outcome, const Subset& shown_rows);

  std::size_t size() const { return size_; }
  const Entry& operator[](std::size_t index);  // Fast in rising order.

  // Over all its executions, and whether that link is shown or not.
  double seconds_on_busiest_link(int step) const { return busiest_[step]; }

 private:
  void load_next_step();

  const FoldedRun& run_;
  const std::vector<Outcome::Effort>& efforts_;
  const Subset& shown_rows_;
  LoadSum sum_;
  std::vector<double> busiest_;
  std::size_t size_ = 0;

  std::vector<Entry> entries_;  // Of one step.
  std::size_t first_entry_ = 0;
  std::size_t next_effort_ = 0;
};

}  // namespace podsim
