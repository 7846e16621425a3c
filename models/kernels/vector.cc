// Elementwise work, reductions and copies. The core works on blocks in VMEM while others stream through HBM:
//
//   vector  = (vector ops + 4 x transcendentals + 7 x 128 x lane reductions) / vector rate
//   core    = max(vector + on-chip bytes / VMEM rate, transposes) + small DMAs
//   seconds = launch + fill + max(core, bytes / HBM rate, FLOPs / matrix rate)
//
// Transposes have a unit of their own. The model leaves out that a strided or mixed stream of reads and writes sustains
// less of HBM's rate than a plain one.
#include "models/kernels/kernels.h"

namespace podsim {
namespace {

// A row of 128 lanes is reduced by seven rotations, each with an operation on all lanes.
constexpr double kOpsPerLaneReduction = 7 * kLanes;

// Each tile that is changed in part is a DMA of its own. So is each row that is gathered from HBM or scattered to it.
double small_dmas(const Compute& compute) {
  const bool reads_hbm = compute.bytes() > compute.written_bytes();
  return real(compute.sub_tile_bytes()) / kRegisterBytes + (reads_hbm ? real(compute.pieces()) : 0);
}

void add_core_work(OpCost& cost, const Compute& compute, const DeviceModel& device) {
  const Calibration& calibration = device.calibration();
  const double transposes = transpose_seconds(real(compute.relaid_bytes()), device);
  const double on_chip = device.ideal() || !device.chip().has_on_chip_bandwidth()
                             ? 0
                             : real(compute.on_chip_bytes()) / device.on_chip_bandwidth();
  cost.on_chip_seconds = std::max(on_chip, transposes);
  cost.dma_seconds = seconds_of_cycles(small_dmas(compute) * calibration.small_dma_cycles(), device) / device.cores();
  cost.core_seconds = cost.own_seconds =
      std::max(cost.vpu_seconds / calibration.vpu_efficiency() + on_chip, transposes) + cost.dma_seconds;
}

}  // namespace

OpCost vector_cost(const Compute& compute, const DeviceModel& device, Notices& notices) {
  const double vector_ops = compute.vector_ops() + kOpsPerTranscendental * compute.transcendentals() +
                            kOpsPerLaneReduction * compute.lane_reductions();
  OpCost cost{.vpu_seconds = vector_ops / device.vector_peak(), .matmul_flops = compute.flops()};
  if (compute.flops() > 0) {
    const auto rate = device.matrix_rate(compute.dtype(), DEFAULT, notices);
    (rate.on_vector_unit ? cost.vpu_seconds : cost.mxu_seconds) += compute.flops() / rate.peak;
  }
  add_core_work(cost, compute, device);

  // The launch is two waits for a DMA: the first read from HBM, and the last write to it. An op may need one, or none.
  if (compute.bytes() == 0 && compute.on_chip_bytes() > 0) return cost;
  add_launch_and_traffic(cost, real(compute.bytes()), device);
  const bool is_one_way =
      compute.has_written_bytes() && (compute.written_bytes() == 0 || compute.written_bytes() >= compute.bytes());
  if (is_one_way && device.chip().has_on_chip_bandwidth()) {  // A chip without VMEM launches in another way.
    cost.latency /= 2;
    cost.fixed_seconds /= 2;
  }
  if (compute.gathered()) {
    cost.lookup_seconds =
        cost.hbm_seconds / device.calibration().hbm_efficiency() / device.calibration().gather_efficiency();
  }
  // Of the core and HBM, the faster one is exposed for its part of the first and last blocks.
  const double exposed = std::min(1.0, real(device.calibration().pipeline_fill()) / std::max(1.0, cost.hbm_bytes));
  cost.latency += fill_seconds(cost.hbm_bytes, exposed * cost.core_seconds, device);
  return cost;
}

}  // namespace podsim
