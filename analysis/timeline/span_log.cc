#include "analysis/timeline/span_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/errors.h"
#include "engine/quantity.h"

namespace podsim {
namespace {

constexpr std::size_t kSpansBetweenPrunings = 1 << 16;
constexpr std::size_t kLongestCriticalPath = 20'000'000;

}  // namespace

SpanLog::SpanLog(std::size_t cap) : cap_(cap), prune_at_(cap + kSpansBetweenPrunings) {}

SpanId SpanLog::open(Duration now, int row, int step, SpanId cause) {
  if (spans_.size() >= prune_at_) prune(now);
  spans_.push_back({opened_, cause, now, Duration::max(), row, step});
  return opened_++;
}

std::size_t SpanLog::index_of(SpanId id) const {
  if (static_cast<std::size_t>(id) < cap_) return id;
  return std::partition_point(spans_.begin() + static_cast<std::ptrdiff_t>(cap_), spans_.end(),
                              [&](const Span& span) { return span.id < id; }) -
         spans_.begin();
}

// A span's cause ends just as it starts, so one that ended before now and caused nothing so far never will.
void SpanLog::prune(Duration now) {
  if (spans_.size() <= cap_) return;
  std::vector<bool> is_needed(spans_.size());
  for (std::size_t i = spans_.size(); i-- > cap_;) {
    if (spans_[i].end >= now) is_needed[i] = true;
    if (is_needed[i] && spans_[i].cause != kNoSpan) is_needed[index_of(spans_[i].cause)] = true;
  }
  std::size_t kept = cap_;
  for (std::size_t i = cap_; i < spans_.size(); ++i) {
    if (is_needed[i]) spans_[kept++] = spans_[i];
  }
  spans_.resize(kept);
  prune_at_ = kept + std::max(kSpansBetweenPrunings, kept - cap_);
  if (kept - cap_ <= kLongestCriticalPath) return;
  throw InputError(
      "", fmt::format("the timeline's critical paths pass the limit of {} ops", format_count(kLongestCriticalPath)),
      "run with --no-timeline, or repeat fewer times");
}

}  // namespace podsim
