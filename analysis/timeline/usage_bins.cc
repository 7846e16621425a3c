#include "analysis/timeline/usage_bins.h"

#include <algorithm>

namespace podsim {

UsageBins::UsageBins(int loads, int levels, int most_bins)
    : most_bins_(most_bins), loads_(loads), levels_(levels), open_peaks_(levels) {}

void UsageBins::set_load(Duration now, int index, double load) {
  advance(now);
  Load& own = loads_[index];
  own.area += own.value * static_cast<double>((now - own.since).count());
  own.since = now;
  own.value = std::max(0.0, load);
}

void UsageBins::set_level(Duration now, int index, std::int64_t level) {
  advance(now);
  levels_[index] = level;
  open_peaks_[index] = std::max(open_peaks_[index], level);
}

void UsageBins::finish(Duration end) {
  advance(end);
  close_bin(end);
}

void UsageBins::advance(Duration now) {
  if (now - width_ <= width_ * std::ssize(bins_)) return;
  while ((now - Duration(1)) / width_ >= most_bins_ && width_ <= Duration::max() / 2) merge_pairs();
  while (now - width_ > width_ * std::ssize(bins_)) close_bin(open_bin_end());
}

void UsageBins::close_bin(Duration at) {
  Bin& bin = bins_.emplace_back(Bin{std::vector<float>(loads_.size()), open_peaks_});
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    Load& load = loads_[i];
    bin.means[i] = static_cast<float>((load.area + load.value * static_cast<double>((at - load.since).count())) /
                                      static_cast<double>(width_.count()));
    load.area = 0;
    load.since = at;
  }
  open_peaks_ = levels_;
}

void UsageBins::merge_pairs() {
  const auto take_highest = [](std::vector<std::int64_t>& into, const std::vector<std::int64_t>& other) {
    for (std::size_t i = 0; i < into.size(); ++i) into[i] = std::max(into[i], other[i]);
  };
  if (bins_.size() % 2 == 1) {  // The last one pairs with the open bin.
    for (std::size_t i = 0; i < loads_.size(); ++i)
      loads_[i].area += bins_.back().means[i] * static_cast<double>(width_.count());
    take_highest(open_peaks_, bins_.back().peaks);
  }
  for (std::size_t pair = 0; pair < bins_.size() / 2; ++pair) {
    Bin merged = std::move(bins_[2 * pair]);
    const Bin& second = bins_[2 * pair + 1];
    for (std::size_t i = 0; i < loads_.size(); ++i) merged.means[i] = (merged.means[i] + second.means[i]) / 2;
    take_highest(merged.peaks, second.peaks);
    bins_[pair] = std::move(merged);
  }
  bins_.resize(bins_.size() / 2);
  width_ *= 2;
}

}  // namespace podsim
