#pragma once

#include <optional>
#include <vector>

#include "engine/base/random.h"
#include "engine/sim/time.h"
#include "models/program/program.pb.h"
#include "topology/placement/placement.h"

namespace podsim {

// The flows that each device sends for one `flows` op, in the order of their arrival at it.
class FlowSource {
 public:
  struct Flow {
    DeviceId to;
    std::int64_t bytes;
    Duration arrival;  // From the op's start.
  };

  // How far one device has got in one execution of the op.
  struct Cursor {
    int rank = 0;
    int row = 0;
    Random draws{0};
    double seconds = 0;
  };

  // Errors name fields of `flows`. All three must outlive this.
  FlowSource(const Flows& flows, const Fabric& fabric, const Placement& placement, std::int64_t seed);

  Cursor begin(DeviceId device, std::int64_t execution) const;
  std::optional<Flow> next(Cursor& cursor) const;

  double expected_count() const { return expected_count_; }
  int most_open() const { return most_open_; }

 private:
  void index_table();
  void check_pattern();
  std::optional<int> draw_target(Cursor& cursor) const;
  int draw_neighbour(Cursor& cursor) const;

  const Flows& flows_;
  const Fabric& fabric_;
  const Placement& placement_;
  std::int64_t seed_;
  double expected_count_ = 0;
  int most_open_ = INT32_MAX;
  double mean_gap_s_ = 0;
  int columns_ = 1;             // Of the matrix of ranks that a transpose mirrors.
  std::vector<int> rows_;       // Of a table, by sender and then by start.
  std::vector<int> first_row_;  // Of each rank, among those.
};

}  // namespace podsim
