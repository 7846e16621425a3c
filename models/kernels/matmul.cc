// A matmul, with the elementwise work that is fused into it.
//
// The MXU holds a tile of one operand stationary and streams the other's rows through it, while the next tile loads:
//
//   mxu     = 2 x ceil(k / side) x ceil(n / side) x side^2 x max(m rounded up to 8, load rows) / matrix rate
//   core    = mxu + exposure x vector
//   seconds = launch + fill + max(core, vector, bytes / HBM rate)
//
// The result is made block by block, so the vector work that makes an operand is done again for each block that needs
// it, and an operand is read again unless the other stays on the chip.
//
// It leaves out the rate of on-chip memory, and XLA's limit on how much of it one fusion may use.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/kernels/kernels.h"

namespace podsim {
namespace {

// How many times each operand is read.
struct Passes {
  double lhs = 1;
  double rhs = 1;
};

class MatmulModel {
 public:
  MatmulModel(const Matmul& matmul, const DeviceModel& device)
      : matmul_(matmul),
        device_(device),
        m_(real(matmul.m())),
        k_(real(matmul.k())),
        n_(real(matmul.n())),
        batch_(real(matmul.batch())),
        side_(device.chip().mxu_side()),
        // The other half is being filled for the next block.
        room_(std::min(device.on_chip_memory() / 2, device.scoped_memory() * device.cores())),
        tiles_kept_(share_of_tiles_kept()) {}

  OpCost cost(Notices& notices) const {
    warn_of_assumptions(notices);
    const Calibration& calibration = device_.calibration();
    const auto rate = device_.matrix_rate(matmul_.dtype(), matmul_.precision(), notices);
    const double products = 2 * batch_ * m_ * k_ * n_;
    OpCost cost{.vpu_seconds = fused_vector_ops() / device_.vector_peak(),
                .matmul_flops = matmul_.has_flops() ? matmul_.flops() : products * matmul_.density()};
    add_mxu_work(cost, rate.peak);

    const double vector = cost.vpu_seconds / calibration.vpu_efficiency();
    double core = cost.mxu_seconds / calibration.mxu_efficiency() + calibration.fused_vector_exposure() * vector;
    const double core_without_mxu = vector + products / device_.vector_peak() / calibration.vpu_efficiency();
    if (rate.on_vector_unit || (fills_little_of_a_tile() && core_without_mxu < core)) {
      cost.mxu_seconds = cost.weight_wait_seconds = 0;
      cost.vpu_seconds += products / device_.vector_peak();
      core = core_without_mxu;
    }
    cost.fixed_seconds = seconds_of_cycles(grid_steps() * calibration.block_cycles(), device_) / device_.cores();
    cost.core_seconds = cost.own_seconds = core + cost.fixed_seconds;
    add_launch_and_traffic(cost, traffic(), device_);
    cost.latency += fill_seconds(cost.hbm_bytes, core, device_);
    return cost;
  }

 private:
  // The share of MXU tiles that hold any non-zero block, if such blocks lie at random.
  double share_of_tiles_kept() const {
    if (matmul_.density() == 1) return 1;
    const double blocks_across = matmul_.has_block() ? std::ceil(side_ / real(matmul_.block())) : 1;
    return 1 - std::pow(1 - matmul_.density(), blocks_across * blocks_across);
  }

  void warn_of_assumptions(Notices& notices) const {
    if (matmul_.has_blocks()) {
      const double m = std::min(m_, real(matmul_.blocks().m()));
      const double k = std::min(k_, real(matmul_.blocks().k()));
      const double n = std::min(n_, real(matmul_.blocks().n()));
      const double width = bytes_per_element(matmul_.dtype());
      warn_unless_blocks_fit("a matmul", bytes_of_blocks(m * k * width, k * n * rhs_width(matmul_), m * n), device_,
                             notices);
    }
    if (tiles_kept_ > 1.01 * matmul_.density()) {
      notices.warn(
          "small_sparse_blocks",
          fmt::format("sparse blocks of side {} are smaller than the MXU's tiles of {}, and are taken to lie at "
                      "random: only tiles that are all zero are skipped",
                      matmul_.block(), side_));
    }
  }

  // As in a depthwise convolution, or a dot of rows. The vector unit may then be faster.
  bool fills_little_of_a_tile() const {
    return !device_.chip().activations_on_chip() &&
           (std::max(k_, std::min(m_, n_)) < side_ || std::max(m_, n_) < side_);
  }

  // Either operand may be the stationary one, unless the weights are sparse or the chip is wired for them.
  void add_mxu_work(OpCost& cost, double peak) const {
    const double load_rows = device_.chip().mxu_load_rows();
    const auto seconds = [&](double rows, double columns) {
      return 2 * batch_ * tiles_kept_ * rows * round_up(k_, side_) * round_up(columns, side_) / peak;
    };
    const auto with_loads = [&](double rows, double columns) {
      return seconds(std::max(round_up(rows, kSublanes), load_rows), columns);
    };
    const bool may_swap = matmul_.density() == 1 && !device_.chip().activations_on_chip();
    const bool swaps = may_swap && with_loads(n_, m_) < with_loads(m_, n_);
    const double rows = swaps ? n_ : m_;
    const double columns = swaps ? m_ : n_;
    cost.mxu_seconds = with_loads(rows, columns);
    cost.weight_wait_seconds = cost.mxu_seconds - seconds(round_up(rows, kSublanes), columns);
  }

  // Well-tuned blocks are the largest squares whose sums fit on the chip.
  Passes passes_in_blocks() const {
    if (matmul_.has_blocks())
      return {std::ceil(n_ / real(matmul_.blocks().n())), std::ceil(m_ / real(matmul_.blocks().m()))};
    const double block = std::max(side_, std::sqrt(room_ / kAccumulatorBytes));
    return {std::max(1.0, n_ / block), std::max(1.0, m_ / block)};
  }

  // Well-tuned blocks are so large that their steps cost nothing beside them.
  double grid_steps() const {
    if (!matmul_.has_blocks()) return 0;
    const Passes passes = passes_in_blocks();
    return batch_ * passes.lhs * passes.rhs * std::ceil(k_ / real(matmul_.blocks().k()));
  }

  double fused_vector_ops() const {
    const Matmul::Fused& fused = matmul_.fused();
    const Passes passes = passes_in_blocks();
    return matmul_.vector_ops() + kOpsPerTranscendental * fused.transcendentals() +
           fused.lhs_vector_ops() * (passes.lhs - 1) + fused.rhs_vector_ops() * (passes.rhs - 1);
  }

  double traffic() const {
    const Matmul::Fused& fused = matmul_.fused();
    const double lhs =
        matmul_.has_lhs_bytes() ? real(matmul_.lhs_bytes()) : batch_ * m_ * k_ * bytes_per_element(matmul_.dtype());
    const double rhs =
        matmul_.has_rhs_bytes() ? real(matmul_.rhs_bytes()) : batch_ * k_ * n_ * rhs_width(matmul_) * tiles_kept_;
    const double out = matmul_.has_out_bytes() ? real(matmul_.out_bytes()) : batch_ * m_ * n_ * out_width(matmul_);
    if (device_.chip().activations_on_chip() && lhs + out <= device_.on_chip_memory()) return rhs;

    const double once = (fused.out_on_chip() ? 0 : out) + real(fused.other_bytes());
    const auto bytes = [&](Passes passes) {
      return once + (fused.lhs_on_chip() ? 0 : lhs * passes.lhs) + (fused.rhs_on_chip() ? 0 : rhs * passes.rhs);
    };
    if (matmul_.has_blocks()) return bytes(passes_of_given_blocks());
    // Strips of one operand may stay on the chip in turn, while all of the other streams past each.
    const auto strips = [&](double operand) { return std::max(1.0, operand / batch_ / room_); };
    return std::min({bytes(passes_in_blocks()), bytes({.lhs = strips(rhs)}), bytes({.rhs = strips(lhs)})});
  }

  // The grid runs over m, then n, then k. A block that the next step needs too is not read again.
  Passes passes_of_given_blocks() const {
    const Passes passes = passes_in_blocks();
    if (matmul_.blocks().k() < matmul_.k()) return passes;
    return {.lhs = 1, .rhs = passes.lhs == 1 ? 1 : passes.rhs};
  }

  const Matmul& matmul_;
  const DeviceModel& device_;
  double m_;
  double k_;
  double n_;
  double batch_;
  double side_;
  double room_;
  double tiles_kept_;
};

}  // namespace

OpCost matmul_cost(const Matmul& matmul, const DeviceModel& device, Notices& notices) {
  return MatmulModel(matmul, device).cost(notices);
}

}  // namespace podsim
