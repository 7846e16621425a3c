#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/setup/scenario_draft.h"
#include "scenarios/studies/sweep/varied_field.h"

namespace podsim {

// The points of a sweep: the product of its dimensions, the last varying fastest.
class SweepGrid {
 public:
  struct Column {
    std::string path;
    std::vector<Document> values;
    bool is_field = true;
  };
  struct Point {
    ScenarioDraft draft;
    std::optional<InputError> error;  // Of a value that breaks the schema.
  };

  // For a caller that makes each point's workload itself, from values that need not be fields of a scenario.
  struct Maker {
    std::vector<std::string> own_paths;  // The variations that only it knows.
    std::function<void(int index, Point& point)> complete;
  };

  // The scenario's own entries, then one for each "path=a,b,c", which replaces an entry for the same path.
  SweepGrid(const ScenarioFile& base, const std::vector<std::string>& variations, Maker maker = {});

  int size() const { return size_; }
  const ScenarioFile& file() const { return base_.draft.file(); }
  std::shared_ptr<const InputLog> inputs() const { return file().inputs(); }
  // The scenario that the points change, and their values, for outputs to show.
  Document base() const;
  std::vector<std::string> values_at(int point) const;
  std::vector<std::string> paths() const;
  Point at(int point) const;
  // Equal for grids with the same points in the same order.
  std::uint64_t hash() const;

  bool wants_best_mesh() const { return wants_best_mesh_; }
  void ask_for_best_mesh() { wants_best_mesh_ = true; }

  // Equal for points that differ only in the size of their system.
  int series_of(int point) const;

 private:
  using Dimension = std::vector<Column>;  // Of equal lengths.

  void list_dimensions(const Document& scenario, const std::vector<std::string>& variations);
  void read_fixed_fields(Document scenario);
  std::vector<std::size_t> position_of(int point) const;

  Maker maker_;
  std::vector<Dimension> dimensions_;
  int size_ = 1;
  bool wants_best_mesh_ = false;
  Point base_;  // Without the fields that vary.
  std::deque<VariedField> varied_;
};

}  // namespace podsim
