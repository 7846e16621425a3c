#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/chips/data_type.h"
#include "models/kernels/kernels.h"

namespace podsim {
namespace {

constexpr double kAccumulatorBytes = 4;

// The share of MXU tiles that hold any non-zero block, if such blocks lie at random.
double tiles_kept(const Matmul& matmul, double side) {
  const double blocks_across = matmul.has_block() ? std::ceil(side / static_cast<double>(matmul.block())) : 1;
  return 1 - std::pow(1 - matmul.density(), blocks_across * blocks_across);
}

double traffic(const Matmul& matmul, double weights_kept, const DeviceModel& device) {
  const auto m = static_cast<double>(matmul.m());
  const auto k = static_cast<double>(matmul.k());
  const auto n = static_cast<double>(matmul.n());
  const auto batch = static_cast<double>(matmul.batch());
  const double width = bytes_per_element(matmul.dtype());
  const double out_width = matmul.has_out_dtype() ? bytes_per_element(matmul.out_dtype()) : width;
  const double lhs = matmul.has_lhs_bytes() ? static_cast<double>(matmul.lhs_bytes()) : batch * m * k * width;
  const double rhs =
      matmul.has_rhs_bytes() ? static_cast<double>(matmul.rhs_bytes()) : batch * k * n * width * weights_kept;
  const double out = matmul.has_out_bytes() ? static_cast<double>(matmul.out_bytes()) : batch * m * n * out_width;

  const Matmul::Fused& fused = matmul.fused();
  if (matmul.has_fused()) {
    return (fused.lhs_on_chip() ? 0 : lhs) + (fused.rhs_on_chip() ? 0 : rhs) + (fused.out_on_chip() ? 0 : out) +
           static_cast<double>(fused.other_bytes());
  }
  const double on_chip = device.on_chip_memory();
  if (device.chip().activations_on_chip() && lhs + out <= on_chip) return rhs;
  const double room = on_chip / 2;  // The other half is being filled for the next block.
  if (std::min(lhs, rhs) / batch <= room) return lhs + rhs + out;
  const double block = std::max<double>(device.chip().mxu_side(), std::sqrt(room / kAccumulatorBytes));
  const double rows = std::min(m, block * block / std::min(n, block));
  return lhs * std::ceil(n * rows / (block * block)) + rhs * std::ceil(m / rows) + out;
}

}  // namespace

OpCost matmul_cost(const Matmul& matmul, const DeviceModel& device, Warnings& warnings) {
  const auto m = static_cast<double>(matmul.m());
  const auto k = static_cast<double>(matmul.k());
  const auto n = static_cast<double>(matmul.n());
  const auto batch = static_cast<double>(matmul.batch());
  const double side = device.chip().mxu_side();
  const double kept = tiles_kept(matmul, side);
  if (kept > 1.01 * matmul.density()) {
    warnings.add(
        fmt::format("sparse blocks of side {} are smaller than the MXU's tiles of {}, and are taken to lie at "
                    "random: only tiles that are all zero are skipped",
                    matmul.block(), side));
  }
  const auto padded = [&](double streamed, double held) {
    const double rows = std::max<double>(round_up(streamed, kSublanes), device.chip().mxu_load_rows());
    return 2 * batch * kept * rows * round_up(k, side) * round_up(held, side);
  };
  const bool weights_are_fixed = matmul.density() < 1 || device.chip().activations_on_chip();
  const double mxu_ops = weights_are_fixed ? padded(m, n) : std::min(padded(m, n), padded(n, m));
  const double kernel_efficiency = matmul.kernel() == Matmul::ATTENTION ? device.calibration().attention_efficiency()
                                   : matmul.kernel() == Matmul::GROUPED
                                       ? device.calibration().grouped_matmul_efficiency()
                                   : matmul.has_lhs_bytes() ? device.calibration().fused_matmul_efficiency()
                                                            : 1;

  const auto rate = device.matrix_rate(matmul.dtype(), matmul.precision(), warnings);
  const double vector_peak = device.vector_peak();
  const double products = 2 * batch * m * k * n;
  OpCost cost{.mxu_seconds = mxu_ops / rate.peak / kernel_efficiency,
              .vpu_seconds = matmul.vector_ops() / vector_peak,
              .matmul_flops = matmul.has_flops() ? matmul.flops() : products * matmul.density()};
  // Products that would fill little of a tile, as in a depthwise convolution, go to the vector unit.
  if (rate.on_vector_unit || (!device.chip().activations_on_chip() && std::max(k, std::min(m, n)) < side &&
                              products / vector_peak < cost.mxu_seconds)) {
    cost.mxu_seconds = 0;
    cost.vpu_seconds += products / vector_peak;
  }
  add_launch_and_traffic(cost, traffic(matmul, kept, device), device);
  const double fill =
      std::min(cost.hbm_bytes, static_cast<double>(device.calibration().pipeline_fill())) / device.hbm_bandwidth();
  cost.latency +=
      std::min(fill / device.calibration().hbm_efficiency(), cost.mxu_seconds / device.calibration().mxu_efficiency());
  return cost;
}

}  // namespace podsim
