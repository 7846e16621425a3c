#pragma once

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/run_record.h"

namespace podsim {

// Fills in the record's busy seconds, FLOPs and collectives, which follow from the plan and the record's traffic.
void add_work_totals(const FoldedPlan& plan, RunRecord& record);

}  // namespace podsim
