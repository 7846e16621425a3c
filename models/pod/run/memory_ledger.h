#pragma once

#include "engine/sim/slab.h"
#include "models/pod/outcome.h"
#include "models/pod/prepare/steps.h"
#include "models/pod/run/observer.h"

namespace podsim {

// The HBM that each row holds. A buffer is reserved when its op is issued, and takes space once that op runs.
class MemoryLedger {
 public:
  MemoryLedger(const Steps& steps, std::vector<Outcome::Row>& totals, RunObserver* observer);

  int reserve(int row, int step);
  void allocate(int id, Duration now);

  // The latest buffer of a free step's name that is not yet freed; kNone on a repeat's first trip, if it has not been
  // issued yet.
  int claim(int row, int step);
  void free(int id, Duration now);

  // Tells the observer of the buffers that were never freed.
  void close(Duration now);

 private:
  struct Buffer {
    int row;
    int step;
    int earlier = kNone;  // The one of the same name before it.
    Duration start{};
    std::int64_t number = 0;  // Among the row's allocations, from 1; 0 unless it holds space.
  };
  struct Row {
    std::int64_t held = 0;
    MemoryByContent by_content{};
    std::int64_t allocations = 0;
    std::int64_t peak_number = 0;
    std::vector<int> latest;  // By name.
  };

  void report(const Buffer& buffer, Duration now);

  const Steps& steps_;
  std::vector<Outcome::Row>& totals_;
  RunObserver* observer_;
  std::vector<Row> rows_;
  Slab<Buffer> buffers_;
};

}  // namespace podsim
