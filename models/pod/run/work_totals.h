#pragma once

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// Fills in the record's busy seconds, FLOPs and collectives, which follow from the plan and the record's traffic.
void add_work_totals(const FoldedPlan& plan, RunRecord& record);

// What came of one job, as if its devices were the whole system and its start were time zero. It refers to `whole`.
RunRecord record_of_job(const FoldedPlan& plan, const RunRecord& whole, int job);

}  // namespace podsim
