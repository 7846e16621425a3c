#pragma once

#include <cmath>

#include "models/chips/device_model.h"

// The model of each kernel, and what they share. Other folders call kernel_cost().
namespace podsim {

OpCost matmul_cost(const Matmul& matmul, const DeviceModel& device, Warnings& warnings);
OpCost convolution_cost(const Convolution& convolution, const DeviceModel& device, Warnings& warnings);
OpCost grouped_matmul_cost(const GroupedMatmul& grouped, const DeviceModel& device, Warnings& warnings);
OpCost attention_cost(const Attention& attention, const DeviceModel& device, Warnings& warnings);
OpCost vector_cost(const Compute& compute, const DeviceModel& device, Warnings& warnings);
OpCost lookup_cost(const Lookup& lookup, const DeviceModel& device);

// A vector register is 8 sublanes of 128 lanes.
inline constexpr double kSublanes = 8;
inline constexpr double kLanes = 128;

// What an exponential, a logarithm or a reciprocal costs, in plain vector operations.
inline constexpr double kOpsPerTranscendental = 4;

inline double real(std::int64_t count) { return static_cast<double>(count); }
inline double round_up(double value, double multiple) { return std::ceil(value / multiple) * multiple; }

inline void add_launch_and_traffic(OpCost& cost, double hbm_bytes, const DeviceModel& device) {
  cost.latency += device.calibration().op_launch();
  cost.hbm_bytes = hbm_bytes;
  cost.hbm_seconds = hbm_bytes / device.hbm_bandwidth();
}

}  // namespace podsim
