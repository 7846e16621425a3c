#pragma once

#include <string>
#include <vector>

#include "scenarios/input/scenario_file.h"

namespace podsim {

// The points of a sweep: the product of its dimensions, the last varying fastest.
class SweepGrid {
 public:
  struct Column {
    std::string path;
    std::vector<Document> values;
  };

  // The scenario's own entries, then one for each "path=a,b,c", which replaces an entry for the same path.
  SweepGrid(ScenarioFile base, const std::vector<std::string>& variations);

  int size() const { return size_; }
  std::vector<std::string> paths() const;
  std::vector<std::string> values_at(int point) const;
  ScenarioFile scenario_at(int point) const;

  // Equal for points that differ only in the size of their system.
  int series_of(int point) const;

 private:
  using Dimension = std::vector<Column>;  // Of equal lengths.

  std::vector<std::size_t> position_of(int point) const;

  ScenarioFile base_;
  std::vector<Dimension> dimensions_;
  int size_ = 1;
};

}  // namespace podsim
