#include "models/chips/device_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/chips/data_type.h"

namespace podsim {
namespace {

constexpr double kSublanes = 8;
constexpr double kAccumulatorBytes = 4;
constexpr double kSmallestHbmAccess = 32;

double round_up(double value, double multiple) { return std::ceil(value / multiple) * multiple; }

// bf16 passes for one f32 product; from jax.lax.Precision.
int passes(Precision precision) { return precision == DEFAULT ? 1 : precision == HIGH ? 3 : 6; }

// The share of MXU tiles that hold any non-zero block, if such blocks lie at random.
double tiles_kept(const Matmul& matmul, double side) {
  const double blocks_across = matmul.has_block() ? std::ceil(side / static_cast<double>(matmul.block())) : 1;
  return 1 - std::pow(1 - matmul.density(), blocks_across * blocks_across);
}

}  // namespace

DeviceModel::DeviceModel(Chip chip, bool ideal)
    : chip_(std::move(chip)), ideal_(ideal), devices_(chip_.fabric().devices_per_chip()) {
  if (ideal) chip_.clear_calibration();
}

double DeviceModel::reference_peak() const {
  return (chip_.has_peak_bf16()  ? chip_.peak_bf16()
          : chip_.has_peak_f16() ? chip_.peak_f16()
                                 : chip_.peak_int8()) /
         devices_;
}

DeviceModel::MatrixRate DeviceModel::matrix_rate(DataType type, Precision precision, Warnings& warnings) const {
  const auto instead = [&](DataType other, Precision other_precision) {
    const MatrixRate rate = matrix_rate(other, other_precision, warnings);
    warnings.add(fmt::format("{} has no {} matmul, so those run as {}", chip_.name(), name_of(type), name_of(other)));
    return rate;
  };
  if (!chip_.has_peak_bf16() && !chip_.has_peak_f16() && type != INT8 && type != INT4) {
    throw InputError("dtype", fmt::format("{} multiplies only int8, not {}", chip_.name(), name_of(type)),
                     "use int8, or a chip with floating point");
  }
  const DataType half = chip_.has_peak_bf16() ? BF16 : F16;
  switch (type) {
    case BF16: return chip_.has_peak_bf16() ? MatrixRate{chip_.peak_bf16() / devices_} : instead(F32, DEFAULT);
    case F16: return chip_.has_peak_f16() ? MatrixRate{chip_.peak_f16() / devices_} : instead(BF16, DEFAULT);
    case FP8: return chip_.has_peak_fp8() ? MatrixRate{chip_.peak_fp8() / devices_} : instead(half, DEFAULT);
    case INT8: return chip_.has_peak_int8() ? MatrixRate{chip_.peak_int8() / devices_} : instead(half, DEFAULT);
    case INT4: return chip_.has_peak_int4() ? MatrixRate{chip_.peak_int4() / devices_} : instead(INT8, DEFAULT);
    case INT32: return instead(F32, HIGHEST);
    case F32: break;
  }
  if (chip_.has_peak_tf32() && precision != HIGHEST) return {chip_.peak_tf32() / devices_};
  if (chip_.has_peak_bf16() && !chip_.has_peak_tf32()) return {chip_.peak_bf16() / devices_ / passes(precision)};
  return {chip_.peak_vector() / devices_, true};
}

double DeviceModel::traffic(const Matmul& matmul, double weights_kept) const {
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

  const double on_chip = static_cast<double>(chip_.on_chip_memory()) / devices_;
  if (chip_.activations_on_chip() && lhs + out <= on_chip) return rhs;
  const double room = on_chip / 2;  // The other half is being filled for the next block.
  if (std::min(lhs, rhs) / batch <= room) return lhs + rhs + out;
  const double block = std::max<double>(chip_.mxu_side(), std::sqrt(room / kAccumulatorBytes));
  const double rows = std::min(m, block * block / std::min(n, block));
  return lhs * std::ceil(n * rows / (block * block)) + rhs * std::ceil(m / rows) + out;
}

OpCost DeviceModel::with_memory(OpCost cost, double bytes) const {
  cost.latency += calibration().op_launch();
  cost.hbm_bytes = bytes;
  cost.hbm_seconds = bytes / hbm_bandwidth();
  return cost;
}

OpCost DeviceModel::cost(const Matmul& matmul, Warnings& warnings) const {
  const auto m = static_cast<double>(matmul.m());
  const auto k = static_cast<double>(matmul.k());
  const auto n = static_cast<double>(matmul.n());
  const auto batch = static_cast<double>(matmul.batch());
  const double side = chip_.mxu_side();
  const double kept = tiles_kept(matmul, side);
  if (kept > 1.01 * matmul.density()) {
    warnings.add(
        fmt::format("sparse blocks of side {} are smaller than the MXU's tiles of {}, and are taken to lie at "
                    "random: only tiles that are all zero are skipped",
                    matmul.block(), side));
  }
  const auto padded = [&](double streamed, double held) {
    const double rows = std::max<double>(round_up(streamed, kSublanes), chip_.mxu_load_rows());
    return 2 * batch * kept * rows * round_up(k, side) * round_up(held, side);
  };
  const bool weights_are_fixed = matmul.density() < 1 || chip_.activations_on_chip();
  const double mxu_ops = weights_are_fixed ? padded(m, n) : std::min(padded(m, n), padded(n, m));
  const double kernel_efficiency = matmul.kernel() == Matmul::ATTENTION ? calibration().attention_efficiency()
                                   : matmul.kernel() == Matmul::GROUPED ? calibration().grouped_matmul_efficiency()
                                   : matmul.has_lhs_bytes()             ? calibration().fused_matmul_efficiency()
                                                                        : 1;

  const MatrixRate rate = matrix_rate(matmul.dtype(), matmul.precision(), warnings);
  const double vector_peak = chip_.peak_vector() / devices_;
  const double products = 2 * batch * m * k * n;
  OpCost cost{.mxu_seconds = mxu_ops / rate.peak / kernel_efficiency,
              .vpu_seconds = matmul.vector_ops() / vector_peak,
              .matmul_flops = matmul.has_flops() ? matmul.flops() : products * matmul.density()};
  // Products that would fill little of a tile, as in a depthwise convolution, go to the vector unit.
  if (rate.on_vector_unit || (!chip_.activations_on_chip() && std::max(k, std::min(m, n)) < side &&
                              products / vector_peak < cost.mxu_seconds)) {
    cost.mxu_seconds = 0;
    cost.vpu_seconds += products / vector_peak;
  }
  cost = with_memory(cost, traffic(matmul, kept));
  const double fill = std::min(cost.hbm_bytes, static_cast<double>(calibration().pipeline_fill())) / hbm_bandwidth();
  cost.latency += std::min(fill / calibration().hbm_efficiency(), cost.mxu_seconds / calibration().mxu_efficiency());
  return cost;
}

OpCost DeviceModel::cost(const Compute& compute, Warnings& warnings) const {
  if (compute.has_time() &&
      compute.flops() > compute.time() * std::max({reference_peak(), chip_.peak_int4() / devices_,
                                                   chip_.peak_int8() / devices_, chip_.peak_fp8() / devices_})) {
    warnings.add(fmt::format("some ops are given a `time` in which {} could not do their FLOPs", chip_.name()));
  }
  if (compute.has_time())
    return {.mxu_seconds = compute.time() * calibration().mxu_efficiency(), .matmul_flops = compute.flops()};
  OpCost cost{.vpu_seconds = compute.vector_ops() / (chip_.peak_vector() / devices_), .matmul_flops = compute.flops()};
  if (compute.flops() > 0) {
    const MatrixRate rate = matrix_rate(compute.dtype(), DEFAULT, warnings);
    (rate.on_vector_unit ? cost.vpu_seconds : cost.mxu_seconds) += compute.flops() / rate.peak;
  }
  cost = with_memory(cost, static_cast<double>(compute.bytes()));
  if (compute.gathered())
    cost.lookup_seconds = cost.hbm_seconds / calibration().hbm_efficiency() / calibration().gather_efficiency();
  return cost;
}

OpCost DeviceModel::cost(const Lookup& lookup) const {
  const auto rows = static_cast<double>(lookup.rows());
  const auto row_size = static_cast<double>(lookup.row_size());
  return with_memory({.lookup_seconds = chip_.has_lookup_rate() ? rows / (chip_.lookup_rate() / devices_) : 0},
                     rows * (round_up(row_size, kSmallestHbmAccess) + row_size));
}

double DeviceModel::seconds_alone(const OpCost& cost) const {
  return cost.latency +
         std::max({cost.mxu_seconds / calibration().mxu_efficiency(), cost.vpu_seconds / calibration().vpu_efficiency(),
                   cost.hbm_seconds / calibration().hbm_efficiency(), cost.lookup_seconds});
}

}  // namespace podsim
