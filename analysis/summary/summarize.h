#pragma once

#include "analysis/summary/summary.pb.h"
#include "models/pod/outcome.h"
#include "models/pod/prepare/folded_run.h"

namespace podsim {

// Adds to `warnings`, and copies them into the summary.
Summary summarize(const FoldedRun& run, const Outcome& outcome, const Billing& billing, Warnings& warnings);

// The fields that name the system.
void describe_system(const Pod& pod, Summary& summary);

void describe_memory(const Pod& pod, const MemoryByContent& at_peak, Summary& summary, Warnings& warnings);

// The last step of every summary, which copies the warnings into it.
// Sets the cost of the summary's time, and what follows from its time, energy and cost for this yield.
void account(const Pod& pod, const Billing& billing, const Yield& yield, Summary& summary, Warnings& warnings);

}  // namespace podsim
