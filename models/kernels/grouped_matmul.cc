// A grouped matmul, as megablox and tokamax run it: over tiles of rows, each multiplied by one group's weights.
//
// Groups begin anywhere, so a tile that two of them share is computed whole for each:
//
//   visits  = ceil(rows / tile rows) + active groups - 1
//   visit   = mxu + (results x result slots + weights x widen slots) / vector rate + steps x block cycles / clock
//   core    = (visits - active groups) x visit + active groups x max(visit, bytes of a group's first visit / HBM rate)
//   seconds = launch + fill + copies + max(core, bytes / HBM rate)
//
// The last term of `core` is there because a group's weights load behind only one visit. Well-tuned tiles are the
// fastest of a few. It leaves out the kernels that make the groups' metadata.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/quantity.h"
#include "models/kernels/kernels.h"

namespace podsim {
namespace {

class GroupedMatmulModel {
 public:
  GroupedMatmulModel(const GroupedMatmul& grouped, const DeviceModel& device, Notices& notices)
      : grouped_(grouped),
        device_(device),
        rate_(device.matrix_rate(grouped.dtype(), DEFAULT, notices)),
        rows_(real(grouped.rows())),
        active_(std::min(rows_, real(grouped.has_active_groups() ? grouped.active_groups() : grouped.groups()))),
        k_(real(grouped.k())),
        n_(real(grouped.n())),
        sums_rows_(grouped.pass() == GroupedMatmul::WEIGHT_GRADIENT),
        cores_(grouped.megacore() ? device.cores() : 1) {
    const double width = bytes_per_element(grouped.dtype());
    k_row_bytes_ = k_ * width;
    n_row_bytes_ = n_ * (sums_rows_ ? width : out_width(grouped));
    group_bytes_ = k_ * n_ * (sums_rows_ ? out_width(grouped) : rhs_width(grouped) + grouped.scale_bytes());
  }

  OpCost cost() const {
    OpCost cost = grouped_.has_blocks() ? cost_in(given_tiles(grouped_.blocks())) : well_tuned();
    cost.matmul_flops = 2 * rows_ * k_ * n_;
    cost.latency =
        fill_seconds(rows_ * (k_row_bytes_ + n_row_bytes_) + active_ * group_bytes_, seconds_of(cost), device_);
    cost.core_seconds = seconds_of(cost);
    add_relayout(cost, copied_bytes(), device_);
    add_launch_and_traffic(cost, cost.hbm_bytes, device_);
    return cost;
  }

  double bytes_on_chip(const Matmul::Blocks& blocks) const {
    const double m = std::min(rows_, real(blocks.m()));
    const double k = std::min(k_, real(blocks.k()));
    const double n = std::min(n_, real(blocks.n()));
    const double lhs = m * k_row_bytes_ * k / k_;
    return sums_rows_ ? bytes_of_blocks(lhs, m * n_row_bytes_ * n / n_, k * n)
                      : bytes_of_blocks(lhs, group_bytes_ * k / k_ * n / n_, m * n);
  }

 private:
  struct Tiles {
    double rows;
    double across_k;  // How many tiles the weights are cut into.
    double across_n;
    double waste = 1;  // What is computed, over what is needed.
  };

  double seconds_of(const OpCost& cost) const {
    return std::max(cost.core_seconds, cost.hbm_bytes / sustained_hbm_rate(device_));
  }

  // A partial tile is computed whole. The cores share the tiles across n, so one idles if their number is odd.
  Tiles given_tiles(const Matmul::Blocks& blocks) const {
    const double side = device_.chip().mxu_side();
    const auto padding = [&](double size, double tile) {
      return size > tile ? std::max(1.0, round_up(size, tile) / round_up(size, side)) : 1;
    };
    const double across_n = std::ceil(n_ / real(blocks.n()));
    return {real(blocks.m()), std::ceil(k_ / real(blocks.k())), across_n,
            padding(k_, real(blocks.k())) * padding(n_, real(blocks.n())) * round_up(across_n, cores_) / across_n};
  }

  // The fewest tiles that fit in half of a core's memory, each with two buffers and, in a gradient, its sums.
  Tiles largest_tiles(double rows) const {
    const double room = std::min(device_.on_chip_memory() / device_.cores() / 2, device_.scoped_memory());
    const double count = std::max(1.0, (2 * group_bytes_ + (sums_rows_ ? k_ * n_ * kAccumulatorBytes : 0)) / room);
    const double across_n = sums_rows_ ? std::clamp(std::sqrt(count * n_ / k_), 1.0, count) : count;
    return {rows, count / across_n, across_n};
  }

  OpCost well_tuned() const {
    constexpr double kSmallSide = 512;  // For a chip with little memory.
    OpCost best = cost_in({kSmallSide, std::ceil(k_ / kSmallSide), std::ceil(n_ / kSmallSide)});
    for (const double rows : {64, 128, 256, 512, 1024}) {
      Tiles tiles = largest_tiles(rows);
      if (!sums_rows_) tiles.across_k = 1;
      const OpCost cost = cost_in(tiles);
      if (seconds_of(cost) < seconds_of(best)) best = cost;
    }
    return best;
  }

  // Without the launch, the fill and the copies.
  OpCost cost_in(const Tiles& tiles) const {
    const Calibration& calibration = device_.calibration();
    const double side = device_.chip().mxu_side();
    const double visits = std::ceil(rows_ / tiles.rows) + active_ - 1;
    const double slowdown = tiles.waste * device_.cores() / cores_;

    const double streamed = round_up(sums_rows_ ? k_ : tiles.rows, kSublanes);
    const double flops_per_row = 2 * round_up(sums_rows_ ? tiles.rows : k_, side) * round_up(n_, side);
    const double mxu = std::max<double>(streamed, device_.chip().mxu_load_rows()) * flops_per_row / rate_.peak;
    const double sustained_mxu = mxu / efficiency_of(rate_, calibration);
    const double results = sums_rows_ ? k_ * n_ : tiles.rows * n_ * tiles.across_k;
    const double vector =
        (results * calibration.result_slots() + k_ * n_ * grouped_.widen_slots()) / device_.vector_peak();
    const double steps = tiles.across_k * tiles.across_n * seconds_of_cycles(calibration.block_cycles(), device_);
    const double partial_sums = streamed * flops_per_row * partial_sum_seconds(rate_.peak, device_);
    const double visit = (std::max(sustained_mxu, partial_sums) + vector) * slowdown + steps / cores_;

    // Weights that are cut across k are read again at each visit. A gradient writes zeros for the empty groups too.
    const bool weights_stay = sums_rows_ || tiles.across_k == 1;
    const double row_bytes = sums_rows_
                                 ? visits * tiles.rows * (k_row_bytes_ * tiles.across_n + n_row_bytes_ * tiles.across_k)
                                 : rows_ * (k_row_bytes_ * tiles.across_n + n_row_bytes_);
    const double weights = sums_rows_ ? real(grouped_.groups()) : weights_stay ? active_ : visits;
    const double first_visit = std::max(visit, (group_bytes_ + row_bytes / visits) / sustained_hbm_rate(device_));

    OpCost cost{.vpu_seconds = visits * vector * calibration.vpu_efficiency(),
                .core_seconds = (visits - active_) * visit + active_ * first_visit,
                .own_seconds = visits * visit,
                .fixed_seconds = visits * steps / cores_,
                .hbm_bytes = row_bytes + weights * group_bytes_};
    (rate_.on_vector_unit ? cost.vpu_seconds : cost.mxu_seconds) += visits * mxu;
    // With so few rows in a group, a smaller tile would only wait for its weights instead.
    const double busy_rows = rows_ / active_ < device_.chip().mxu_load_rows() ? rows_ : visits * streamed;
    if (!sums_rows_)
      cost.weight_wait_seconds = std::max(0.0, cost.mxu_seconds - busy_rows * flops_per_row / rate_.peak);
    return cost;
  }

  // The kernel needs row-major arrays. XLA picks another layout unless a row is a multiple of 128, and then copies.
  double copied_bytes() const {
    if (grouped_.laid_out()) return 0;
    const double with_k = rows_ * k_row_bytes_;
    const double with_n = rows_ * n_row_bytes_ + real(grouped_.groups()) * group_bytes_;
    return (std::fmod(k_, kLanes) > 0 ? with_k : 0) + (std::fmod(n_, kLanes) > 0 ? with_n : 0);
  }

  const GroupedMatmul& grouped_;
  const DeviceModel& device_;
  DeviceModel::MatrixRate rate_;
  double rows_;
  double active_;
  double k_;
  double n_;
  bool sums_rows_;
  double cores_;
  double k_row_bytes_ = 0;  // Of one row of the [rows, k] array.
  double n_row_bytes_ = 0;
  double group_bytes_ = 0;
};

}  // namespace

OpCost grouped_matmul_cost(const GroupedMatmul& grouped, const DeviceModel& device, Notices& notices) {
  if (grouped.active_groups() > grouped.groups()) {
    throw InputError("active_groups", fmt::format("there are only {} groups", grouped.groups()),
                     "give the number of groups that have any rows");
  }
  if (grouped.active_groups() > grouped.rows()) {
    throw InputError(
        "active_groups",
        fmt::format("{} cannot fill {} groups", format_count(grouped.rows(), "row"), grouped.active_groups()),
        "give the number of groups that have any rows");
  }
  const GroupedMatmulModel model(grouped, device, notices);
  if (grouped.has_blocks())
    warn_unless_blocks_fit("a grouped matmul", model.bytes_on_chip(grouped.blocks()), device, notices);
  return model.cost();
}

}  // namespace podsim
