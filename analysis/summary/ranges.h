#pragma once

#include "analysis/summary/summary.pb.h"
#include "models/pod/pod.h"
#include "models/pod/result/given_time.h"
#include "models/program/program.pb.h"

// A range is time x exp(+-spread), and is meant to hold four real runs in five. A run's spread is the mean of its
// parts' spreads, weighted by their shares of its time. Those come from held-out errors, in data/.
namespace podsim {

// Of a program's run, whose summary has a breakdown. The `given` time is the user's own, and carries no error.
double spread_of_program(const Pod& pod, const Program& program, const Summary& summary, const GivenTime& given);

// No served run is among the held-out errors, so this is the spread of a model on a chip that was not measured.
double spread_of_serving(const Pod& pod);

// Gives the summary's times and costs their ranges.
void add_ranges(double spread, Summary& summary);

// Whether the real ratio of a figure of two runs, such as their times, could well lie on the other side of 1.
// False where a summary was stored without a range.
bool is_too_close_to_call(double ratio, const Summary& a, const Summary& b);

}  // namespace podsim
