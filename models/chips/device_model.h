#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "engine/base/errors.h"
#include "engine/base/notices.h"
#include "models/program/program.pb.h"

namespace podsim {

// What one op asks of one device. The units work at the same time, after the latency.
struct OpCost {
  double latency = 0;
  double mxu_seconds = 0;  // At each unit's peak rate.
  double vpu_seconds = 0;
  double hbm_seconds = 0;
  double lookup_seconds = 0;
  double core_seconds = 0;         // What the core needs for work that does not overlap, at its sustained rates.
  double weight_wait_seconds = 0;  // The part of `mxu_seconds` in which it only waits for weights to load.
  double own_seconds = 0;      // `core_seconds` without its waits for HBM. what_bounds() reads it and the next three.
  double on_chip_seconds = 0;  // Reading VMEM, transposing and unpacking.
  double dma_seconds = 0;      // Issuing a DMA or a look-up for each row or tile.
  double fixed_seconds = 0;    // The launch, and the steps of a grid.
  double matmul_flops = 0;     // Unpadded.
  double hbm_bytes = 0;
  bool is_measured = false;  // The user gave its time, so no model may stretch it.
};

// The rates of one device of a chip. What an op asks of them is in models/kernels.
class DeviceModel {
 public:
  struct MatrixRate {
    double peak;
    bool on_vector_unit = false;
  };

  // An ideal device has no efficiency factors or launch costs, and reserves no memory.
  DeviceModel(Chip chip, bool ideal, double scoped_memory = HUGE_VAL);

  const Chip& chip() const { return chip_; }
  const Calibration& calibration() const { return chip_.calibration(); }
  bool ideal() const { return ideal_; }

  // The HBM that a program may use.
  std::int64_t hbm_capacity() const { return (chip_.hbm_capacity() - chip_.hbm_reserved()) / devices_; }

  double hbm_bandwidth() const { return chip_.hbm_bandwidth() / devices_; }

  // The sustained PCIe rate, while all devices of the chip load at once.
  double rate_from_host() const { return chip_.fabric().pcie_bandwidth() / devices_ * calibration().pcie_efficiency(); }

  double on_chip_memory() const { return static_cast<double>(chip_.on_chip_memory()) / devices_; }
  double on_chip_bandwidth() const { return chip_.on_chip_bandwidth() / devices_; }
  double vector_peak() const { return chip_.peak_vector() / devices_; }
  double lookup_rate() const { return chip_.lookup_rate() / devices_; }

  // What the compiler lets one op use of each core's on-chip memory. By default there is no such limit.
  double scoped_memory() const { return scoped_memory_; }
  double kernel_memory() const { return std::min(on_chip_memory() / cores(), scoped_memory_); }

  // Two where megacore joins them into one device.
  int cores() const { return std::max(1, chip_.tensor_cores() / devices_); }

  // What utilisation is measured against: bf16, or the chip's nearest to it.
  double reference_peak() const;

  // The peak of the type that the chip multiplies fastest.
  double highest_peak() const;

  // A type that the chip lacks runs as its nearest, with a warning. An error names the field `dtype`.
  MatrixRate matrix_rate(DataType type, Precision precision, Notices& notices) const;

  // How long an op takes with nothing else under way.
  double seconds_alone(const OpCost& cost) const;

 private:
  Chip chip_;
  bool ideal_;
  int devices_;
  double scoped_memory_;
};

}  // namespace podsim
