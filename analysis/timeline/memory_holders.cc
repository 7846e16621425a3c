#include "analysis/timeline/memory_holders.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace podsim {
namespace {

constexpr std::int64_t kHolderBins = 512;
constexpr std::size_t kMostRowsWithHolders = 32;
constexpr std::size_t kMostHolderNames = 512;
constexpr std::size_t kHoldersOfARow = 7;
constexpr std::string_view kOtherBuffers = "other buffers";

// A buffer's label without its shape and its instruction. "mlp up weights, gradients: f32[8,4]" is of the holder
// "weights, gradients", and a module's argument "state[0]['up'] (param.15): f32[8,4]" is of "state[0]".
std::string_view holder_name(std::string_view label) {
  label = label.substr(0, std::min(label.find(": "), label.find(" (")));
  if (const std::size_t weights = label.find(" weights"); weights != std::string_view::npos)
    return label.substr(weights + 1);
  if (const std::size_t key = label.find("]["); key != std::string_view::npos) return label.substr(0, key + 1);
  const std::size_t dot = label.find_last_not_of("0123456789");
  return dot != std::string_view::npos && dot > 0 && label[dot] == '.' ? label.substr(0, dot) : label;
}

}  // namespace

int MemoryHolders::holder_of(OpId op) {
  const auto [known, is_new] = holders_.try_emplace(op);
  if (!is_new) return known->second;
  std::string_view name = holder_name(run_.op(op).label);
  if (names_.size() >= kMostHolderNames && std::ranges::count(names_, name) == 0) name = kOtherBuffers;
  known->second = static_cast<int>(std::ranges::find(names_, name) - names_.begin());
  if (known->second == std::ssize(names_)) names_.emplace_back(name);
  return known->second;
}

void MemoryHolders::widen_to(Duration end) {
  for (end_ = std::max(end_, end); (end_ - Duration(1)) / width_ >= kHolderBins; width_ *= 2) {
    for (auto& [row, holders] : areas_) {
      for (auto& [holder, areas] : holders) {
        for (std::int64_t bin = 0; bin < kHolderBins; ++bin)
          areas[bin] = 2 * bin < kHolderBins ? areas[2 * bin] + areas[2 * bin + 1] : 0;
      }
    }
  }
}

void MemoryHolders::add(const RunObserver::Buffer& buffer) {
  const std::optional<int> row = selection_.rows.index_of(buffer.device);
  const std::size_t stride = (selection_.rows.size() + kMostRowsWithHolders - 1) / kMostRowsWithHolders;
  const Duration start = selection_.within_window(buffer.start);
  const Duration end = selection_.within_window(buffer.end);
  if (!row || *row % stride != 0 || start == end || buffer.bytes == 0) return;
  widen_to(end);
  Areas& areas = areas_[*row].try_emplace(holder_of(buffer.op), kHolderBins).first->second;
  for (Duration time = start; time < end;) {
    const Duration part = std::min(end - time, width_ - time % width_);
    areas[time / width_] += static_cast<double>(buffer.bytes) * static_cast<double>(part.count());
    time += part;
  }
}

void MemoryHolders::write(Hdf5Writer& file) const {
  struct Holder {
    int row;
    std::string name;
    Areas areas;
  };
  // Holders rank by peak times total, so that neither a brief nor a lasting one hides the others.
  const auto size = [](const Holder& one) {
    return one.name == kOtherBuffers ? 0
                                     : std::ranges::max(one.areas) * std::reduce(one.areas.begin(), one.areas.end());
  };
  std::vector<Holder> listed;
  for (const auto& [row, holders] : areas_) {
    std::vector<Holder> own;
    for (const auto& [holder, areas] : holders) own.push_back({row, names_[holder], areas});
    std::ranges::stable_sort(own, std::greater(), size);
    for (; own.size() > kHoldersOfARow + 1; own.pop_back()) {
      Holder& rest = own[kHoldersOfARow];
      rest.name = kOtherBuffers;
      std::ranges::transform(rest.areas, own.back().areas, rest.areas.begin(), std::plus());
    }
    listed.insert(listed.end(), own.begin(), own.end());
  }
  if (listed.empty()) return;
  const std::string time = "holders/time";
  const std::string id = "holders/holder_id";
  file.add_group("holders");
  file.set_attribute("holders", "bin_s", to_seconds(width_));
  file.add_time_dimension(time, (end_ - Duration(1)) / width_ + 1, to_seconds(selection_.from), to_seconds(width_));
  file.add_dimension(id, listed.size());
  file.add_column<std::string>("holders/name", id, {}, [&](std::size_t i) { return listed[i].name; });
  file.add_column<int>("holders/row", id, {.meaning = "its device_row"}, [&](std::size_t i) { return listed[i].row; });
  file.add_matrix<float>("holders/bytes", time, id, {"B", "mean held in the bin"}, [&](std::size_t bin, std::size_t i) {
    return static_cast<float>(listed[i].areas[bin] / static_cast<double>(width_.count()));
  });
}

}  // namespace podsim
