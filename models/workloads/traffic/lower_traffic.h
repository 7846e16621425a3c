#pragma once

#include <string>
#include <vector>

#include "models/program/program.pb.h"

namespace podsim {

struct TrafficFlow {
  int from;
  int to;
  std::int64_t bytes;
  double start;
  int line;  // In its file.
};

// Independent transfers, each of which starts at its own time.
Program lower_traffic(std::vector<TrafficFlow> flows, const std::string& file);

}  // namespace podsim
