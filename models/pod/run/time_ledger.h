#pragma once

#include "models/pod/outcome.h"

namespace podsim {

// Splits each row's time by its state. States nest and overlap, so each is counted in and out.
class TimeLedger {
 public:
  explicit TimeLedger(std::vector<Outcome::Row>& totals) : totals_(totals), rows_(totals.size()) {}

  void enter(int row, State state, Duration now) { change(row, state, 1, now); }
  void leave(int row, State state, Duration now) { change(row, state, -1, now); }

 private:
  struct Row {
    std::array<int, kStates> depth{};
    Duration since{};
  };

  void change(int id, State state, int by, Duration now) {
    Row& row = rows_[id];
    for (int first = 0; now > row.since && first < kStates; ++first) {
      if (row.depth[first] == 0) continue;
      totals_[id].time_in[first] += now - row.since;
      break;
    }
    row.since = now;
    row.depth[static_cast<int>(state)] += by;
  }

  std::vector<Outcome::Row>& totals_;
  std::vector<Row> rows_;
};

}  // namespace podsim
