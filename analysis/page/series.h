#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/storage/hdf5_reader.h"
#include "analysis/text/json.h"

namespace podsim {

// Values over time, in bins of equal width. NaN stands for none.
struct Line {
  std::string name;
  std::vector<double> values;
};

// What a page draws as one strip.
Json series_data(double start, double bin_s, const std::vector<Line>& lines);

// The nearest rank, as in a summary. NaN if there are no values.
double value_at_share(const std::vector<double>& sorted, double share);

// The percentiles from 0 to 100, or none if there are no values.
Json percentiles_data(std::vector<double> values);

// The bins of one group of a file, merged so that there are at most `most`.
class MergedBins {
 public:
  enum class Merge : std::uint8_t { kMean, kPeak };

  MergedBins(const Hdf5Reader& file, std::string group, double run_s, std::size_t most = 2000);

  double start() const { return start_; }
  double end() const { return end_; }
  double width() const { return bin_s_ * static_cast<double>(merged_); }
  std::size_t count() const { return merged_into(bins_ - 1) + 1; }
  std::size_t merged_into(std::size_t bin) const { return bin / merged_; }
  std::size_t columns(const std::string& name) const;

  // `count` lines from a matrix over time. `pick` makes a line's value from one of its rows.
  using Pick = std::function<double(std::size_t line, const double* row)>;
  std::vector<Line> read(const std::string& name, Merge merge, std::size_t count, const Pick& pick) const;

  Json data(const std::vector<Line>& lines) const;

 private:
  const Hdf5Reader& file_;
  std::string group_;
  std::size_t bins_;
  std::size_t merged_;
  double bin_s_;
  double start_;
  double end_;
};

}  // namespace podsim
