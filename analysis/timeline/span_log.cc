#include "analysis/timeline/span_log.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {

SpanId SpanLog::open(Duration now, DeviceClassId device, OpId op, std::optional<SpanId> cause) {
  if (spans_.size() >= prune_at_) prune(now);
  spans_.push_back({SpanId{opened_}, cause, now, Duration::max(), device, op});
  return SpanId{opened_++};
}

SpanLog::Span& SpanLog::close(Duration now, SpanId id) {
  Span& span = spans_[index_of(id)];
  span.end = now;
  return span;
}

void SpanLog::finish(Duration end) {
  prune(end);
  const auto last =
      std::max_element(spans_.begin(), spans_.end(), [](const Span& a, const Span& b) { return a.end < b.end; });
  for (const Span* span = spans_.empty() ? nullptr : &*last; span != nullptr; span = find(span->cause))
    spans_[span - spans_.data()].is_critical = true;
}

std::size_t SpanLog::index_of(SpanId id) const {
  if (const auto index = static_cast<std::size_t>(id); index < spans_.size() && spans_[index].id == id) return index;
  return std::partition_point(spans_.begin(), spans_.end(), [&](const Span& span) { return span.id < id; }) -
         spans_.begin();
}

const SpanLog::Span* SpanLog::find(std::optional<SpanId> id) const {
  const std::size_t index = id ? index_of(*id) : spans_.size();
  return index < spans_.size() && spans_[index].id == id ? &spans_[index] : nullptr;
}

// A span's cause ends just as it starts, so one that ended before now and caused nothing so far never will.
void SpanLog::prune(Duration now) {
  while (settled_ < spans_.size() && spans_[settled_].is_kept) ++settled_;
  std::vector<bool> is_needed(spans_.size());
  for (std::size_t i = spans_.size(); i-- > settled_;) {
    if (spans_[i].end >= now) is_needed[i] = true;
    if (const Span* cause = is_needed[i] ? find(spans_[i].cause) : nullptr) is_needed[cause - spans_.data()] = true;
  }
  std::size_t left = settled_;
  std::size_t on_paths = 0;
  for (std::size_t i = settled_; i < spans_.size(); ++i) {
    if (is_needed[i] && !spans_[i].is_kept) ++on_paths;
    if (is_needed[i] || spans_[i].is_kept) spans_[left++] = spans_[i];
  }
  spans_.resize(left);
  prune_at_ = left + std::max(kSpansBetweenPrunings, left - settled_);
  if (on_paths > kLongestCriticalPath) refuse_long_path();
}

void SpanLog::refuse_long_path() {
  throw InputError(
      "", fmt::format("the timeline's critical paths pass the limit of {} ops", format_count(kLongestCriticalPath)),
      "run with --no-timeline, or repeat fewer times");
}

}  // namespace podsim
