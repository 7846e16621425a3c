#include "analysis/page/series.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/storage/stored_table.h"

namespace podsim {

Json series_data(double start, double bin_s, const std::vector<Line>& lines) {
  Json list = Json::array();
  for (const Line& line : lines) list.push_back({{"name", line.name}, {"values", json_numbers(line.values, 4)}});
  return {{"start", json_number(start)}, {"binSeconds", json_number(bin_s)}, {"lines", std::move(list)}};
}

double value_at_share(const std::vector<double>& sorted, double share) {
  if (sorted.empty()) return NAN;
  const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<double>(sorted.size())));
  return sorted[std::clamp<std::size_t>(rank, 1, sorted.size()) - 1];
}

Json percentiles_data(std::vector<double> values) {
  std::ranges::sort(values);
  std::vector<double> percentiles;
  for (int percent = 0; percent <= 100 && !values.empty(); ++percent)
    percentiles.push_back(value_at_share(values, percent / 100.0));
  return json_numbers(percentiles, 4);
}

MergedBins::MergedBins(const Hdf5Reader& file, std::string group, double run_s, std::size_t most)
    : file_(file), group_(std::move(group)), bin_s_(file.attribute(group_, "bin_s")) {
  const std::vector<double> time = StoredTable(file, group_, "time").amounts("time");
  if (time.empty()) throw file.damaged(group_ + "/time");
  bins_ = time.size();
  merged_ = (bins_ + most - 1) / most;
  start_ = time.front();
  end_ = std::min(run_s, time.back() + bin_s_);
}

std::size_t MergedBins::columns(const std::string& name) const {
  const std::vector<std::size_t>& sides = file_.array(group_ + "/" + name).sides;
  if (sides.size() != 2 || sides[0] != bins_) throw file_.damaged(group_ + "/" + name);
  return sides[1];
}

std::vector<Line> MergedBins::read(const std::string& name, Merge merge, std::size_t count, const Pick& pick) const {
  std::vector<Line> lines(count, {"", std::vector<double>(this->count())});
  if (columns(name) == 0) return lines;
  file_.for_each_row(group_ + "/" + name, [&](std::size_t bin, const double* row) {
    const std::size_t into = merged_into(bin);
    // A file's last mean is over a whole bin, even where the run ends within it.
    const double covered = std::min(width(), end_ - start_ - width() * static_cast<double>(into));
    for (std::size_t i = 0; i < count && covered > 0; ++i) {
      double& value = lines[i].values[into];
      value = merge == Merge::kPeak ? std::max(value, pick(i, row)) : value + pick(i, row) * bin_s_ / covered;
    }
  });
  return lines;
}

Json MergedBins::data(const std::vector<Line>& lines) const { return series_data(start_, width(), lines); }

}  // namespace podsim
