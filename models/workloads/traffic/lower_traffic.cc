#include "models/workloads/traffic/lower_traffic.h"

#include <fmt/core.h>

namespace podsim {

Program lower_traffic(std::span<const TrafficFlow> flows, const std::string& file) {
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
