#pragma once

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// Fills in the record's busy seconds, FLOPs and collectives, which follow from the plan and the record's traffic.
void add_work_totals(const FoldedPlan& plan, RunRecord& record);

// What came of each job, as if its devices were the whole system and its start were time zero.
class JobRecords {
 public:
  // Both must outlive this.
  JobRecords(const FoldedPlan& plan, const RunRecord& whole);

  // The result holds until the next call.
  const RunRecord& of(int job);

 private:
  const FoldedPlan& plan_;
  const RunRecord& whole_;
  RunRecord own_;
};

}  // namespace podsim
