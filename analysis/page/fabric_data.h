#pragma once

#include "analysis/page/renumbering.h"
#include "analysis/text/json.h"
#include "analysis/timeline/timeline.h"

namespace podsim {

// The map of a timeline's links, with their loads over time, their faults and the ops on them. It adds those ops to
// `op_index`, and what it leaves out to `notes`.
Json fabric_data(const Timeline& timeline, Renumbering& op_index, std::vector<std::string>& notes);

struct Slowdown {
  int link_row;  // One of these two is -1.
  int chip;
  double factor;
  double start_s;
  double end_s;
};
std::vector<Slowdown> read_slowdowns(const Timeline& timeline);

}  // namespace podsim
