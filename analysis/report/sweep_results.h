#pragma once

#include <string>
#include <vector>

#include "analysis/report/report.pb.h"
#include "analysis/storage/hdf5_reader.h"

namespace podsim {

// A sweep's table, read back from its file.
class SweepResults {
 public:
  explicit SweepResults(const Hdf5Reader& file);

  const Hdf5Reader& file() const { return file_; }
  std::size_t points() const { return status_.size(); }
  bool is_ok(std::size_t point) const { return status_[point] == "ok"; }
  const std::vector<std::string>& varied() const { return varied_; }

  // Empty if there is no such column. A missing number is NaN.
  std::vector<double> numbers(const std::string& name) const { return column<double>(name, false); }
  std::vector<std::string> texts(const std::string& name) const { return column<std::string>(name, true); }

  // Time and cost for the same work at each point, as far as the workload tells of its work.
  struct Prices {
    std::string per;
    std::vector<double> seconds;
    std::vector<double> dollars;
  };
  Prices prices() const;

  SweepReport report() const;

 private:
  Prices stated_prices() const;
  template <typename T>
  std::vector<T> column(const std::string& name, bool is_text) const;

  const Hdf5Reader& file_;
  std::vector<std::string> status_;
  std::vector<std::string> varied_;
};

}  // namespace podsim
