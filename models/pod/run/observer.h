#pragma once

#include <cstdint>

#include "engine/sim/recorder.h"

namespace podsim {

using SpanId = std::int64_t;
inline constexpr SpanId kNoSpan = -1;

// Hears all that a run does. Resources, rows and steps are those of its FoldedRun.
class RunObserver : public UsageRecorder {
 public:
  struct Buffer {
    int row;
    int step;
    std::int64_t bytes;
    Duration start;
    Duration end;
    std::int64_t peak;  // Numbers the row's highest peak so far, if the buffer was alive at it; else 0.
  };

  // The cause is the span that the op waited for last. It ended at `now`.
  virtual SpanId open_span(Duration now, int row, int step, SpanId cause) = 0;
  virtual void close_span(Duration now, SpanId span) = 0;

  virtual void set_memory(Duration now, int row, std::int64_t bytes) = 0;
  virtual void add_buffer(const Buffer& buffer) = 0;
};

}  // namespace podsim
