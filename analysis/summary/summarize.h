#pragma once

#include "analysis/summary/summary.pb.h"
#include "engine/base/notices.h"
#include "models/pod/result/run_record.h"
#include "models/pod/result/run_subject.h"

namespace podsim {

// Adds to `notices`, and copies them into the summary.
Summary summarize(const RunSubject& run, const RunRecord& record, const Billing& billing, Notices& notices);

// The same for one of the run's jobs, from the record of that job alone.
Summary summarize_job(const RunSubject& run, int job, const RunRecord& record, const Billing& billing);

// The times may be in any order. Without any, every statistic is 0.
ServingSummary::Latency latency_of(std::vector<double> seconds);

// The fields that name the system.
void describe_system(const Pod& pod, Summary& summary);

// The last step of every summary. It sets the cost and the rates for this work, and copies the notices in.
void account(const Pod& pod, const Billing& billing, const Yield& work, Summary& summary, Notices& notices);

}  // namespace podsim
