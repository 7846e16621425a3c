#pragma once

#include "analysis/summary/summary.pb.h"
#include "models/pod/result/run_record.h"
#include "models/pod/result/run_subject.h"
#include "models/serving/serve.h"

namespace podsim {

// Adds the phases, the sides and the ranges to the summary of a run whose jobs are a sampler, a trainer and a sync.
void describe_rl(const RunSubject& run, const RunRecord& record, const serving::Deployment& sampler,
                 const serving::Record& sampled, Summary& summary);

}  // namespace podsim
