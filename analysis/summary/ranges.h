#pragma once

#include <array>

#include "analysis/summary/summary.pb.h"
#include "models/pod/pod.h"
#include "models/pod/result/given_time.h"
#include "models/program/program.pb.h"

// A range is time x exp(+-spread), and is meant as an 80% interval. A run's spread is the mean of its parts' spreads,
// weighted by their shares of its time. Those come from held-out errors, in data/, and from the user's calibration.
namespace podsim {

struct Spread {
  double both_ways = 0;
  double unknown_share = 0;  // The share of the time in kernels of unknown work. It raises only the top.
};

// Of a program's run, whose summary has a breakdown. Times that the user gave have no error. A profile's times have one
// where `pod` differs from `recorded_on`.
Spread spread_of_program(const Pod& pod, const Program& program, const Summary& summary, const GivenTime& given,
                         const Pod* recorded_on);

// Gives a server's latencies and rates their ranges. `paced_share` of its run's time is set by the clients, and so is
// as certain as they are.
void add_serving_ranges(const Pod& pod, double paced_share, Summary& summary);

// Of a step of reinforcement learning, by the shares of its time that sampling and the sync take. Training has the
// rest.
double spread_of_rl(const Pod& pod, double sampling_share, double sync_share);

using PartShares = std::array<double, FitError::Part_ARRAYSIZE>;

// How a run's time is divided among the parts that have a spread.
PartShares shares_of_parts(const Program& program, const Summary& summary);

// Gives the summary's times and costs their ranges.
void add_ranges(double spread, Summary& summary, double unknown_share = 0);

// Whether the real ratio of a figure of two runs, such as their times, could well lie on the other side of 1.
// False where a summary was stored without a range.
bool is_too_close_to_call(double ratio, const Summary& a, const Summary& b);

}  // namespace podsim
