#include "analysis/timeline/usage_bins.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

constexpr std::int64_t kMostBins = 1'000'000;
constexpr std::int64_t kMostCells = 1'000'000'000;  // Of four bytes each.

template <typename T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <typename T>
std::span<char> room_in(std::vector<T>& values, std::size_t count) {
  values.resize(count);
  return {reinterpret_cast<char*>(values.data()), count * sizeof(T)};
}

void take_highest(std::vector<std::int64_t>& into, const std::vector<std::int64_t>& other) {
  for (std::size_t i = 0; i < into.size(); ++i) into[i] = std::max(into[i], other[i]);
}

}  // namespace

std::pair<Duration, Duration> window_of(const TimelineOptions& options) {
  const Duration from = within("window", [&] { return to_duration(options.window().from()); });
  const Duration to =
      options.window().has_to() ? within("window", [&] { return to_duration(options.window().to()); }) : kTimeLimit;
  if (to <= from) throw InputError("window", "the window ends before it begins", "make `to` later than `from`");
  return {from, to};
}

UsageBins make_bins(int loads, int levels, const TimelineOptions& options) {
  const std::int64_t room = std::clamp<std::int64_t>(kMostCells / (loads + 2 * levels), 1, kMostBins);
  if (options.has_bin_width()) return {loads, levels, room, to_duration(options.bin_width())};
  if (options.bins() <= room) return {loads, levels, options.bins(), std::chrono::nanoseconds(1)};
  throw InputError(
      "bins",
      fmt::format("{} bins of {} series pass the timeline's limit of {} values", format_count(options.bins()),
                  format_count(loads + levels), format_count(kMostCells)),
      fmt::format("set options.bins to {} or fewer, choose options.devices, or run with --no-timeline", room));
}

UsageBins::UsageBins(int loads, int levels, std::int64_t most_bins, Duration first_width)
    : most_bins_(most_bins),
      width_(first_width),
      loads_(loads),
      levels_(levels),
      open_{std::vector<float>(loads), levels_} {}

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
  open_.peaks[index] = std::max(open_.peaks[index], level);
}

void UsageBins::finish(Duration end) {
  advance(end);
  close_bin(end);
}

void UsageBins::read(std::size_t index, Bin& bin) const {
  closed_.read(index * bytes_in_bin(), room_in(bin.means, loads_.size()));
  closed_.read(index * bytes_in_bin() + bytes_of(bin.means).size(), room_in(bin.peaks, levels_.size()));
}

void UsageBins::write(std::size_t index, const Bin& bin) {
  closed_.write(index * bytes_in_bin(), bytes_of(bin.means));
  closed_.write(index * bytes_in_bin() + bytes_of(bin.means).size(), bytes_of(bin.peaks));
}

void UsageBins::widen_for(Duration time) {
  while ((time - Duration(1)) / width_ >= most_bins_ && width_ <= Duration::max() / 2) merge_pairs();
}

void UsageBins::advance(Duration now) {
  if (now - width_ <= width_ * count_) return;
  widen_for(now);
  while (now - width_ > width_ * count_) close_bin(width_ * (count_ + 1));
}

void UsageBins::close_bin(Duration at) {
  for (std::size_t i = 0; i < loads_.size(); ++i) {
    Load& load = loads_[i];
    open_.means[i] = static_cast<float>((load.area + load.value * static_cast<double>((at - load.since).count())) /
                                        static_cast<double>(width_.count()));
    load.area = 0;
    load.since = at;
  }
  write(count_++, open_);
  open_.peaks = levels_;
}

void UsageBins::merge_pairs() {
  Bin first;
  Bin second;
  if (count_ % 2 == 1) {  // The last one pairs with the open bin.
    read(count_ - 1, first);
    for (std::size_t i = 0; i < loads_.size(); ++i)
      loads_[i].area += first.means[i] * static_cast<double>(width_.count());
    take_highest(open_.peaks, first.peaks);
  }
  count_ /= 2;
  for (std::int64_t pair = 0; pair < count_; ++pair) {
    read(2 * pair, first);
    read(2 * pair + 1, second);
    for (std::size_t i = 0; i < loads_.size(); ++i) first.means[i] = (first.means[i] + second.means[i]) / 2;
    take_highest(first.peaks, second.peaks);
    write(pair, first);
  }
  width_ *= 2;
}

}  // namespace podsim
