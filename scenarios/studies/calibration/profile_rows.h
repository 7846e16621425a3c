#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "scenarios/setup/scenario_draft.h"

namespace podsim {

// A profile as measurements: the kinds of op that take most of its time.
class ProfileRows {
 public:
  struct Row {
    std::string name;
    double measured_s;  // Over all its executions.
  };

  explicit ProfileRows(ScenarioDraft draft);

  const std::vector<Row>& rows() const { return rows_; }

  // Many threads may call this. All rows are predicted at once, and remembered.
  double predicted_s(std::size_t row, const Calibration& constants) const;

 private:
  ScenarioDraft draft_;
  std::vector<Row> rows_;
  std::map<std::pair<std::string, std::string>, std::size_t> row_of_;  // By an op's module and name.
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<double>> predictions_;
};

}  // namespace podsim
