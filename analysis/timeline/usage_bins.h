#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/storage/hdf5_writer.h"
#include "analysis/storage/spool.h"
#include "analysis/timeline/timeline.pb.h"
#include "engine/sim/time.h"

namespace podsim {

// Mean loads and highest memory levels in bins of equal width. When a run outgrows the bins they merge in pairs. Closed
// bins are spooled, so memory grows with neither the run nor their number.
class UsageBins {
 public:
  struct Bin {
    std::vector<float> means;  // Over the bin's whole width, even where the run ends within it.
    std::vector<std::int64_t> peaks;
  };

  UsageBins(int loads, int levels, std::int64_t most_bins, Duration first_width);

  void set_load(Duration now, int index, double load);
  void set_level(Duration now, int index, std::int64_t level);
  void forget_peak(int index) { open_.peaks[index] = levels_[index]; }
  void widen_for(Duration time);
  void finish(Duration end);

  Duration width() const { return width_; }
  std::size_t count() const { return count_; }
  bool is_large() const { return closed_.is_on_disk(); }
  void read(std::size_t index, Bin& bin) const;

 private:
  struct Load {
    double value = 0;
    double area = 0;  // Load times picoseconds, within the open bin.
    Duration since{};
  };

  std::size_t bytes_in_bin() const { return loads_.size() * sizeof(float) + levels_.size() * sizeof(std::int64_t); }
  void write(std::size_t index, const Bin& bin);
  void advance(Duration now);
  void close_bin(Duration at);
  void merge_pairs();

  std::int64_t most_bins_;
  Duration width_;
  Spool closed_;
  std::int64_t count_ = 0;
  std::vector<Load> loads_;
  std::vector<std::int64_t> levels_;
  Bin open_;
};

// The instants that a timeline begins and ends at, and bins that keep within its limits. Errors name the options'
// fields.
std::pair<Duration, Duration> window_of(const TimelineOptions& options);
UsageBins make_bins(int loads, int levels, const TimelineOptions& options);

// The band of bins that is being written.
class BinCache {
 public:
  explicit BinCache(const UsageBins& bins) : bins_(bins) { held_.fill(bins.count()); }

  const UsageBins::Bin& operator[](std::size_t index) {
    const std::size_t slot = index % Hdf5Writer::kRowsInBand;
    if (held_[slot] != index) bins_.read(held_[slot] = index, band_[slot]);
    return band_[slot];
  }

 private:
  const UsageBins& bins_;
  std::array<std::size_t, Hdf5Writer::kRowsInBand> held_{};
  std::array<UsageBins::Bin, Hdf5Writer::kRowsInBand> band_;
};

}  // namespace podsim
