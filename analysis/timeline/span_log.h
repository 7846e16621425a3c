#pragma once

#include <optional>
#include <vector>

#include "models/pod/result/observer.h"

namespace podsim {

// The spans that it is told to keep, and those that the end of the run waited for, directly or not.
class SpanLog {
 public:
  struct Span {
    SpanId id;
    std::optional<SpanId> cause;
    Duration start;
    Duration end;
    DeviceClassId device;
    OpId op;
    bool is_kept = false;
    bool is_critical = false;
  };

  static constexpr std::size_t kLongestCriticalPath = 20'000'000;
  [[noreturn]] static void refuse_long_path();

  SpanId open(Duration now, DeviceClassId device, OpId op, std::optional<SpanId> cause);
  Span& close(Duration now, SpanId id);

  // Marks the critical path.
  void finish(Duration end);

  const std::vector<Span>& spans() const { return spans_; }
  std::int64_t opened() const { return opened_; }
  const Span* find(std::optional<SpanId> id) const;  // Null if there is none, or it was dropped.

 private:
  std::size_t index_of(SpanId id) const;
  void prune(Duration now);

  static constexpr std::size_t kSpansBetweenPrunings = 1 << 16;

  std::vector<Span> spans_;
  std::size_t settled_ = 0;  // So many of the first spans are all kept.
  std::size_t prune_at_ = kSpansBetweenPrunings;
  std::int64_t opened_ = 0;
};

}  // namespace podsim
