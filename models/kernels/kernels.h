#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>

#include "engine/base/notices.h"
#include "models/chips/data_type.h"
#include "models/chips/device_model.h"

// The model of each kernel, and what they share. Other folders cost an op with kernel_cost().
namespace podsim {

OpCost matmul_cost(const Matmul& matmul, const DeviceModel& device, Notices& notices);
OpCost convolution_cost(const Convolution& convolution, const DeviceModel& device, Notices& notices);
OpCost grouped_matmul_cost(const GroupedMatmul& grouped, const DeviceModel& device, Notices& notices);
OpCost attention_cost(const Attention& attention, const DeviceModel& device, Notices& notices);
OpCost recurrence_cost(const Recurrence& recurrence, const DeviceModel& device, Notices& notices);
OpCost vector_cost(const Compute& compute, const DeviceModel& device, Notices& notices);
OpCost lookup_cost(const Lookup& lookup, const DeviceModel& device);

// Warns of given blocks that need more than one core's on-chip memory, since such a kernel would not compile.
void warn_unless_blocks_fit(std::string_view kernel, double bytes, const DeviceModel& device, Notices& notices);

// A vector register is 8 sublanes of 128 lanes.
inline constexpr double kSublanes = 8;
inline constexpr double kLanes = 128;
inline constexpr double kRegisterBytes = 4096;
inline constexpr double kAccumulatorBytes = 4;

// What an exponential, a logarithm or a reciprocal costs, in plain vector operations.
inline constexpr double kOpsPerTranscendental = 4;

// What a product's blocks need at least: two buffers of each operand's bytes, and the sums of its results.
inline double bytes_of_blocks(double lhs, double rhs, double results) {
  return 2 * (lhs + rhs) + results * kAccumulatorBytes;
}

inline double real(std::int64_t count) { return static_cast<double>(count); }
inline double volume(const google::protobuf::RepeatedField<std::int64_t>& sides) {
  return std::accumulate(sides.begin(), sides.end(), 1.0,
                         [](double product, std::int64_t side) { return product * real(side); });
}
inline double round_up(double value, double multiple) { return std::ceil(value / multiple) * multiple; }

// The bytes of one number of a product's right operand, and of its result.
template <typename Product>
double rhs_width(const Product& product) {
  return bytes_per_element(product.has_rhs_dtype() ? product.rhs_dtype() : product.dtype());
}

template <typename Product>
double out_width(const Product& product) {
  return bytes_per_element(product.has_out_dtype() ? product.out_dtype() : product.dtype());
}

// Of the unit that multiplies at this rate.
inline double efficiency_of(const DeviceModel::MatrixRate& rate, const Calibration& calibration) {
  return rate.on_vector_unit ? calibration.vpu_efficiency() : calibration.mxu_efficiency();
}

inline void add_launch_and_traffic(OpCost& cost, double hbm_bytes, const DeviceModel& device) {
  cost.latency += device.calibration().op_launch();
  cost.fixed_seconds += device.calibration().op_launch();
  cost.hbm_bytes = hbm_bytes;
  cost.hbm_seconds = hbm_bytes / device.hbm_bandwidth();
}

inline double sustained_hbm_rate(const DeviceModel& device) {
  return device.hbm_bandwidth() * device.calibration().hbm_efficiency();
}

inline double seconds_of_cycles(double cycles, const DeviceModel& device) {
  return device.chip().clock() > 0 ? cycles / device.chip().clock() : 0;
}

// The first blocks are loaded before the core can start, and the last ones stored after it has ended.
inline double fill_seconds(double hbm_bytes, double core_seconds, const DeviceModel& device) {
  const double bytes = std::min(hbm_bytes, real(device.calibration().pipeline_fill()));
  return std::min(bytes / sustained_hbm_rate(device), core_seconds);
}

// The device's cores share the work.
inline double transpose_seconds(double bytes, const DeviceModel& device) {
  return seconds_of_cycles(bytes / kRegisterBytes * device.calibration().relayout_cycles(), device) / device.cores();
}

// A copy that transposes arrays of this size, from HBM to HBM.
inline void add_relayout(OpCost& cost, double bytes, const DeviceModel& device) {
  const double transposes = transpose_seconds(bytes, device);
  cost.core_seconds += std::max(2 * bytes / sustained_hbm_rate(device), transposes);
  cost.own_seconds += transposes;
  cost.on_chip_seconds += transposes;
  cost.hbm_bytes += 2 * bytes;
}

// How long a Pallas kernel needs to take in the MXU's partial sums, for each FLOP. A narrower type sums more at once.
inline double partial_sum_seconds(double mxu_peak, const DeviceModel& device) {
  const double flops_per_sum = 2.0 * device.chip().mxu_side() * mxu_peak / device.reference_peak();
  return device.calibration().partial_sum_slots() / device.vector_peak() / flops_per_sum;
}

}  // namespace podsim
