#include "analysis/timeline/traffic_table.h"

#include <algorithm>

namespace podsim {

TrafficTable::TrafficTable(const FoldedRun& run, const Outcome& outcome, const Subset& shown_rows)
    : run_(run),
      efforts_(outcome.efforts),
      shown_rows_(shown_rows),
      sum_(run.link_rows()),
      busiest_(run.steps().all.size()) {
  while (next_effort_ < efforts_.size()) load_next_step();
  size_ = first_entry_ + entries_.size();
}

const TrafficTable::Entry& TrafficTable::operator[](std::size_t index) {
  if (index < first_entry_) {
    entries_.clear();
    first_entry_ = next_effort_ = 0;
  }
  while (index >= first_entry_ + entries_.size()) load_next_step();
  return entries_[index - first_entry_];
}

void TrafficTable::load_next_step() {
  first_entry_ += entries_.size();
  entries_.clear();
  const int step = efforts_[next_effort_].step;
  for (; next_effort_ < efforts_.size() && efforts_[next_effort_].step == step; ++next_effort_) {
    for (const auto& [resource, load] : run_.leg(efforts_[next_effort_].leg).demands) {
      const int row = resource - run_.link_resource(0);
      if (row >= 0 && row < run_.link_rows()) sum_.add(row, load * efforts_[next_effort_].seconds);
    }
  }
  sum_.drain([&](int row, double seconds) {
    busiest_[step] = std::max(busiest_[step], seconds);
    if (const int index = shown_rows_.index_of(row); index != kNone)
      entries_.push_back({step, index, seconds * run_.link_of_row(row).bandwidth});
  });
}

}  // namespace podsim
