#include "analysis/timeline/traffic_table.h"

#include <algorithm>

namespace podsim {

TrafficTable::TrafficTable(const RunSubject& run, const RunRecord& record, const Subset<LinkClassId>& shown_rows)
    : run_(run),
      traffic_(record.traffic),
      shown_rows_(shown_rows),
      sum_(run.folding.links.count()),
      hbm_sum_(run.folding.resources()),
      busiest_(run.ops),
      in_hbm_(run.ops) {
  while (next_traffic_ < traffic_.size()) load_next_op();
  size_ = first_entry_ + entries_.size();
}

const TrafficTable::Entry& TrafficTable::operator[](std::size_t index) {
  if (index < first_entry_) {
    entries_.clear();
    first_entry_ = next_traffic_ = 0;
  }
  while (index >= first_entry_ + entries_.size()) load_next_op();
  return entries_[index - first_entry_];
}

void TrafficTable::load_next_op() {
  first_entry_ += entries_.size();
  entries_.clear();
  const OpId op = traffic_[next_traffic_].op;
  for (; next_traffic_ < traffic_.size() && traffic_[next_traffic_].op == op; ++next_traffic_) {
    for (const auto& [resource, load] : traffic_[next_traffic_].loads) {
      const double seconds = load * traffic_[next_traffic_].seconds;
      if (const auto links = run_.folding.link_class_at(resource)) {
        sum_.add(*links, seconds);
      } else if (resource != run_.folding.no_path()) {
        hbm_sum_.add(resource, seconds);
      }
    }
  }
  hbm_sum_.drain([&](ResourceId /*hbm*/, double seconds) { in_hbm_[op] = std::max(in_hbm_[op], seconds); });
  sum_.drain([&](LinkClassId links, double seconds) {
    busiest_[op] = std::max(busiest_[op], seconds);
    if (const auto row = shown_rows_.index_of(links))
      entries_.push_back(
          {op, *row, seconds * run_.pod.fabric.link(run_.folding.links.representative(links)).bandwidth});
  });
}

}  // namespace podsim
