#pragma once

#include <cstdint>
#include <vector>

#include "engine/time.h"

namespace podsim {

// Mean loads and highest memory levels in bins of equal width. When a run outgrows the bins they merge in pairs, so the
// width is 1 ns times a power of two, and memory does not grow with the run.
class UsageBins {
 public:
  UsageBins(int loads, int levels, int most_bins);

  void set_load(Duration now, int index, double load);
  void set_level(Duration now, int index, std::int64_t level);
  void finish(Duration end);

  Duration width() const { return width_; }
  std::size_t count() const { return bins_.size(); }

  // Over the bin's whole width, even where the run ends within it.
  float mean_load(std::size_t bin, int index) const { return bins_[bin].means[index]; }
  std::int64_t highest_level(std::size_t bin, int index) const { return bins_[bin].peaks[index]; }

 private:
  struct Bin {
    std::vector<float> means;
    std::vector<std::int64_t> peaks;
  };
  struct Load {
    double value = 0;
    double area = 0;  // Load times picoseconds, within the open bin.
    Duration since{};
  };

  Duration open_bin_end() const { return width_ * (std::ssize(bins_) + 1); }
  void advance(Duration now);
  void close_bin(Duration at);
  void merge_pairs();

  std::int64_t most_bins_;
  Duration width_ = std::chrono::nanoseconds(1);
  std::vector<Bin> bins_;
  std::vector<Load> loads_;
  std::vector<std::int64_t> levels_;
  std::vector<std::int64_t> open_peaks_;
};

}  // namespace podsim
