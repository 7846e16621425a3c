#include "models/kernels/resident_weights.h"

#include <map>

#include "models/kernels/kernels.h"

namespace podsim {
namespace {

// What the op reads of its right operand, once.
double weight_bytes_of(const Op& op) {
  if (op.has_matmul()) {
    const Matmul& matmul = op.matmul();
    if (matmul.fused().rhs_on_chip()) return 0;
    if (matmul.has_rhs_bytes()) return real(matmul.rhs_bytes());
    return real(matmul.batch()) * real(matmul.k()) * real(matmul.n()) * matmul.density() * rhs_width(matmul);
  }
  if (op.has_convolution()) {
    const Convolution& convolution = op.convolution();
    if (convolution.fused().rhs_on_chip()) return 0;
    if (convolution.has_rhs_bytes()) return real(convolution.rhs_bytes());
    return volume(convolution.window()) * real(convolution.in_channels()) / real(convolution.groups()) *
           real(convolution.out_channels()) * bytes_per_element(convolution.dtype());
  }
  const GroupedMatmul& grouped = op.grouped_matmul();
  const std::int64_t read =
      grouped.has_active_groups() ? grouped.active_groups() : std::min(grouped.groups(), grouped.rows());
  return real(read) * real(grouped.k()) * real(grouped.n()) * (rhs_width(grouped) + grouped.scale_bytes());
}

}  // namespace

double resident_share(const Program& program, const DeviceModel& device, Notices& notices) {
  if (device.chip().weight_memory() == 0) return 0;
  std::map<std::map<std::string, int>, double> held;  // By `where`, so that each pipeline stage is counted separately.
  bool trains = false;
  for (const Op& op : program.ops()) {
    trains = trains || op.holds() == Op::OPTIMIZER || op.holds() == Op::GRADIENTS;
    if (op.holds() == Op::WEIGHTS && !op.on_host()) held[{op.where().begin(), op.where().end()}] += real(op.allocate());
  }
  const double everywhere = std::exchange(held[{}], 0);
  const double most =
      everywhere + std::ranges::max_element(held, {}, [](const auto& one) { return one.second; })->second;
  notices.no_effect(trains, "weight_memory", "in training");
  notices.no_effect(most == 0, "weight_memory", "on a program with no allocation that `holds: weights`");
  if (trains || most == 0) return 0;
  return std::min(1.0, real(device.chip().weight_memory()) / device.chip().fabric().devices_per_chip() / most);
}

OpCost with_resident_weights(OpCost cost, const Op& op, double share, const DeviceModel& device) {
  if (share == 0 || cost.is_measured) return cost;
  const double left = std::max(0.0, cost.hbm_bytes - share * weight_bytes_of(op));
  if (left == cost.hbm_bytes) return cost;
  const double shorter_fill =
      fill_seconds(cost.hbm_bytes, cost.core_seconds, device) - fill_seconds(left, cost.core_seconds, device);
  cost.latency = std::max(device.calibration().op_launch(), cost.latency - shorter_fill);
  cost.hbm_seconds *= left / cost.hbm_bytes;
  cost.hbm_bytes = left;
  return cost;
}

}  // namespace podsim
