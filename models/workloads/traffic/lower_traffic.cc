#include "models/workloads/traffic/lower_traffic.h"

#include <fmt/format.h>

#include <algorithm>

namespace podsim {

Program lower_traffic(std::vector<TrafficFlow> flows, const std::string& file) {
  // In order of time, what the run touches together lies together in memory.
  std::stable_sort(flows.begin(), flows.end(),
                   [](const TrafficFlow& a, const TrafficFlow& b) { return a.start < b.start; });
  Program program;
  program.mutable_ops()->Reserve(static_cast<int>(flows.size()));
  for (const TrafficFlow& flow : flows) {
    Op& op = *program.add_ops();
    op.set_async(true);
    op.set_source(fmt::format("{}:{}", file, flow.line));
    Transfer& transfer = *op.mutable_transfer();
    transfer.set_from(flow.from);
    transfer.set_to(flow.to);
    transfer.set_size(flow.bytes);
    transfer.set_start(flow.start);
  }
  return program;
}

}  // namespace podsim
