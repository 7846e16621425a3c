// Elementwise work and copies. The vector unit, HBM and any matmul FLOPs all overlap:
//
//   seconds = launch + max(vector ops / vector rate, bytes / HBM rate, FLOPs / matrix rate)
//
// It leaves out the rate of on-chip memory, and changes of layout.
#include "models/kernels/kernels.h"

namespace podsim {

OpCost vector_cost(const Compute& compute, const DeviceModel& device, Warnings& warnings) {
  const double vector_ops = compute.vector_ops() + kOpsPerTranscendental * compute.transcendentals();
  OpCost cost{.vpu_seconds = vector_ops / device.vector_peak(), .matmul_flops = compute.flops()};
  if (compute.flops() > 0) {
    const auto rate = device.matrix_rate(compute.dtype(), DEFAULT, warnings);
    (rate.on_vector_unit ? cost.vpu_seconds : cost.mxu_seconds) += compute.flops() / rate.peak;
  }
  add_launch_and_traffic(cost, real(compute.bytes()), device);
  if (compute.gathered()) {
    cost.lookup_seconds =
        cost.hbm_seconds / device.calibration().hbm_efficiency() / device.calibration().gather_efficiency();
  }
  return cost;
}

}  // namespace podsim
