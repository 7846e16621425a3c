#include "models/kernels/kernel_cost.h"

namespace podsim {

std::optional<OpCost> kernel_cost(const Op& op, const DeviceModel& device, Warnings& warnings) {
  switch (op.action_case()) {
    case Op::kMatmul: return device.cost(op.matmul(), warnings);
    case Op::kCompute: return device.cost(op.compute(), warnings);
    case Op::kLookup: return device.cost(op.lookup());
    default: return std::nullopt;
  }
}

}  // namespace podsim
