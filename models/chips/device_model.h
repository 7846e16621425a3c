#pragma once

#include <cstdint>

#include "engine/base/errors.h"
#include "models/program/program.pb.h"

namespace podsim {

// What one op asks of one device. The units work at the same time, after the latency.
struct OpCost {
  double latency = 0;
  double mxu_seconds = 0;  // At each unit's peak rate.
  double vpu_seconds = 0;
  double hbm_seconds = 0;
  double lookup_seconds = 0;
  double matmul_flops = 0;  // Unpadded.
  double hbm_bytes = 0;
};

// The cost of ops on one device of a chip.
//
// The MXU holds a tile of weights still and streams rows through it, while the next tile loads:
//
//   seconds = 2 x ceil(k / side) x ceil(n / side) x side^2 x max(m rounded up to 8, load rows) / peak
//
// with whichever operand as the weights is cheaper. Operands are read once if one of them fits on the chip, and
// otherwise once for each block of the result. It leaves out the bandwidth of on-chip memory, and changes of layout.
class DeviceModel {
 public:
  // An ideal device has no efficiency factors or launch costs.
  DeviceModel(Chip chip, bool ideal);

  const Chip& chip() const { return chip_; }
  const Calibration& calibration() const { return chip_.calibration(); }
  bool ideal() const { return ideal_; }

  std::int64_t hbm_capacity() const { return chip_.hbm_capacity() / devices_; }
  double hbm_bandwidth() const { return chip_.hbm_bandwidth() / devices_; }

  // What utilisation is measured against: bf16, or the chip's nearest to it.
  double reference_peak() const;

  // Errors name fields of the op's message.
  OpCost cost(const Matmul& matmul, Warnings& warnings) const;
  OpCost cost(const Compute& compute, Warnings& warnings) const;
  OpCost cost(const Lookup& lookup) const;

  // How long an op takes with nothing else under way.
  double seconds_alone(const OpCost& cost) const;

 private:
  struct MatrixRate {
    double peak;
    bool on_vector_unit = false;
  };

  MatrixRate matrix_rate(DataType type, Precision precision, Warnings& warnings) const;
  double traffic(const Matmul& matmul, double weights_kept) const;
  OpCost with_memory(OpCost cost, double bytes) const;

  Chip chip_;
  bool ideal_;
  int devices_;
};

}  // namespace podsim
