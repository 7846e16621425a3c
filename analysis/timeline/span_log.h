#pragma once

#include <vector>

#include "models/pod/observer.h"

namespace podsim {

// The first `cap` spans, and of the later ones those that the end of the run waited for, directly or not.
class SpanLog {
 public:
  struct Span {
    SpanId id;
    SpanId cause;
    Duration start;
    Duration end;
    int row;
    int step;
  };

  explicit SpanLog(std::size_t cap);

  SpanId open(Duration now, int row, int step, SpanId cause);
  void close(Duration now, SpanId id) { spans_[index_of(id)].end = now; }
  void finish(Duration end) { prune(end); }

  const std::vector<Span>& spans() const { return spans_; }
  std::int64_t left_out() const { return opened_ - std::ssize(spans_); }
  std::size_t index_of(SpanId id) const;

 private:
  void prune(Duration now);

  std::size_t cap_;
  std::size_t prune_at_;
  std::vector<Span> spans_;
  SpanId opened_ = 0;
};

}  // namespace podsim
