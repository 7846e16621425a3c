#pragma once

#include <vector>

#include "analysis/timeline/selection.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// What each op put on each row of links. Unfolded that is huge, so it is worked out for one op at a time.
class TrafficTable {
 public:
  struct Entry {
    OpId op;
    int link_row;  // Its index among those shown.
    double bytes;
  };

  TrafficTable(const RunSubject& run, const RunRecord& record, const Subset<LinkClassId>& shown_rows);

  std::size_t size() const { return size_; }
  const Entry& operator[](std::size_t index);  // Fast in rising order.

  // Over all its executions, and whether that link is shown or not.
  double seconds_on_busiest_link(OpId op) const { return busiest_[op]; }
  double seconds_in_hbm(OpId op) const { return in_hbm_[op]; }  // The same, on the device where that is longest.

 private:
  void load_next_op();

  const RunSubject& run_;
  const std::vector<RunRecord::Traffic>& traffic_;
  const Subset<LinkClassId>& shown_rows_;
  SparseSum<LinkClassId> sum_;
  SparseSum<ResourceId> hbm_sum_;
  IdVector<OpId, double> busiest_;
  IdVector<OpId, double> in_hbm_;
  std::size_t size_ = 0;

  std::vector<Entry> entries_;  // Of one op.
  std::size_t first_entry_ = 0;
  std::size_t next_traffic_ = 0;
};

}  // namespace podsim
