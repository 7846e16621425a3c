#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/spool.h"
#include "scenarios/studies/sweep/grid.h"

namespace podsim {

// A row for each point: the values that were varied, its status, and every single value of its summary.
class ResultsTable {
 public:
  ResultsTable(const SweepGrid& grid, const std::function<PointRecord(int)>& record_of);
  // The columns of a table that was written.
  explicit ResultsTable(const Hdf5Reader& file);

  // Empty if there is no such column of text.
  std::vector<std::string> texts(const std::string& name) const;
  bool has_valid_point() const;

  std::string csv() const;
  Spool hdf5() const;
  std::string text() const;

 private:
  struct Column {
    std::string name;
    std::vector<std::string> texts;  // One of these two has a value for each point; NaN where there is none.
    std::vector<double> numbers;

    std::string cell(int point) const;
  };

  Column& column(const std::string& name, bool is_number);
  const Column* find(const std::string& name) const;
  void add_summary(const Summary& summary, int point);
  void add_scaling(const SweepGrid& grid);

  int points_;
  std::size_t varied_ = 0;
  std::string scenario_;
  std::vector<Column> columns_;
};

}  // namespace podsim
