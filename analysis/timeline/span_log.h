#pragma once

#include <vector>

#include "analysis/storage/spool.h"
#include "models/pod/result/observer.h"

namespace podsim {

// The spans that it is told to keep, and those that the end of the run waited for, directly or not. The others are
// collected by mark and sweep, and their slots are used again. Devices that seldom wait for each other have long paths
// of which any may yet prove critical, so past a limit the spans that have ended are spooled.
class SpanLog {
  static constexpr int kNone = -1;

 public:
  struct Span {
    SpanId id;  // Its high bits number it, and its low bits are its slot. After finish(), it is its index.
    Cause cause;
    Duration start;
    Duration end;
    DeviceClassId device;
    OpId op;
    int spooled_cause = kNone;  // The place of its cause in the spool.
    bool is_kept = false;
    bool is_critical = false;
  };

  static constexpr std::size_t kLongestCriticalPath = 20'000'000;
  [[noreturn]] static void refuse_long_path();

  explicit SpanLog(int device_classes, std::size_t most_in_memory = 1 << 20);

  // It may start after `now`.
  SpanId open(Duration now, Duration start, DeviceClassId device, OpId op, Cause cause);
  Span& operator[](SpanId id);  // One that is open or kept.

  // The span can be a cause until then.
  void hold(Duration now, Duration until, SpanId id);

  // Marks the critical path, and lists the spans by their starts.
  void finish(Duration end);

  const std::vector<Span>& spans() const { return spans_; }
  std::int64_t opened() const { return opened_ - holds_; }
  const Span* find(Cause id) const;  // Null if there is none, or it was dropped.

 private:
  struct Spooled {
    SpanId id;
    Duration start;
    Duration end;
    DeviceClassId device;
    OpId op;
    std::int64_t cause;  // Its place in the spool.
  };

  const Span* cause_in_memory(const Span& span) const {
    return span.spooled_cause == kNone ? find(span.cause) : nullptr;
  }
  std::size_t take_slot();
  void prune(Duration now);
  std::size_t mark(Duration now, std::vector<bool>& is_needed) const;
  void spool_paths(Duration now);
  void mark_critical_path();
  void restore_cause_of(SpanId id);

  std::size_t most_in_memory_;  // Of the spans on paths.
  std::size_t most_spooled_;
  Spool spool_;
  int spooled_ = 0;
  std::vector<Span> spans_;
  std::vector<int> free_slots_;  // The lowest is last.
  std::size_t prune_at_ = 0;
  std::int64_t opened_ = 0;
  std::int64_t holds_ = 0;
};

}  // namespace podsim
