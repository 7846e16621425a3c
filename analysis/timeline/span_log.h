#pragma once

#include <vector>

#include "models/pod/result/observer.h"

namespace podsim {

// The spans that it is told to keep, and those that the end of the run waited for, directly or not. The others are
// collected by mark and sweep, and their slots are used again.
class SpanLog {
 public:
  struct Span {
    SpanId id;  // How many were opened before it, and then its slot.
    Cause cause;
    Duration start;
    Duration end;
    DeviceClassId device;
    OpId op;
    bool is_kept = false;
    bool is_critical = false;
  };

  static constexpr std::size_t kLongestCriticalPath = 20'000'000;
  [[noreturn]] static void refuse_long_path();

  // It may start after `now`.
  SpanId open(Duration now, Duration start, DeviceClassId device, OpId op, Cause cause);
  Span& operator[](SpanId id);  // One that is open or kept.

  // Marks the critical path, and lists the spans by their starts.
  void finish(Duration end);

  const std::vector<Span>& spans() const { return spans_; }
  std::int64_t opened() const { return opened_; }
  const Span* find(Cause id) const;  // Null if there is none, or it was dropped.

 private:
  void prune(Duration now);

  std::vector<Span> spans_;
  std::vector<int> free_slots_;  // The lowest is last.
  std::size_t prune_at_ = 0;
  std::int64_t opened_ = 0;
};

}  // namespace podsim
