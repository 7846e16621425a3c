#include "models/chips/device_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/chips/data_type.h"

namespace podsim {
namespace {

// bf16 passes for one f32 product; from jax.lax.Precision.
int passes(Precision precision) { return precision == DEFAULT ? 1 : precision == HIGH ? 3 : 6; }

}  // namespace

DeviceModel::DeviceModel(Chip chip, bool ideal, double scoped_memory)
    : chip_(std::move(chip)),
      ideal_(ideal),
      devices_(chip_.fabric().devices_per_chip()),
      scoped_memory_(scoped_memory) {
  if (ideal) {
    chip_.clear_calibration();
    chip_.clear_hbm_reserved();
  }
}

double DeviceModel::reference_peak() const {
  return (chip_.has_peak_bf16()  ? chip_.peak_bf16()
          : chip_.has_peak_f16() ? chip_.peak_f16()
                                 : chip_.peak_int8()) /
         devices_;
}

double DeviceModel::highest_peak() const {
  return std::max(reference_peak(),
                  std::max({chip_.peak_fp4(), chip_.peak_int4(), chip_.peak_int8(), chip_.peak_fp8()}) / devices_);
}

DeviceModel::MatrixRate DeviceModel::matrix_rate(DataType type, Precision precision, Notices& notices) const {
  const auto instead = [&](DataType other, Precision other_precision) {
    const MatrixRate rate = matrix_rate(other, other_precision, notices);
    notices.warn("substituted_type",
                 fmt::format("{} has no {} matmul, so those run as {}", chip_.name(), name_of(type), name_of(other)));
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
    case FP4: return chip_.has_peak_fp4() ? MatrixRate{chip_.peak_fp4() / devices_} : instead(FP8, DEFAULT);
    case INT32: return instead(F32, HIGHEST);
    case F32: break;
  }
  if (chip_.has_peak_tf32() && precision != HIGHEST) return {chip_.peak_tf32() / devices_};
  if (chip_.has_peak_bf16() && !chip_.has_peak_tf32()) return {chip_.peak_bf16() / devices_ / passes(precision)};
  return {chip_.peak_vector() / devices_, true};
}

double DeviceModel::seconds_alone(const OpCost& cost) const {
  return cost.latency +
         std::max({cost.mxu_seconds / calibration().mxu_efficiency(), cost.vpu_seconds / calibration().vpu_efficiency(),
                   cost.hbm_seconds / calibration().hbm_efficiency(), cost.lookup_seconds, cost.core_seconds});
}

}  // namespace podsim
