#pragma once

#include "analysis/summary.pb.h"
#include "models/pod/folded_run.h"
#include "models/pod/outcome.h"

namespace podsim {

// Adds to `warnings`, and copies them into the summary.
Summary summarize(const FoldedRun& run, const Outcome& outcome, const Billing& billing, Warnings& warnings);

// The fields that name the system.
void describe_system(const Pod& pod, Summary& summary);

// Sets the cost of the summary's time, and what follows from its time, energy and cost for this yield.
void account(const Pod& pod, const Billing& billing, const Yield& yield, Summary& summary, Warnings& warnings);

}  // namespace podsim
