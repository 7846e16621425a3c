#include "analysis/timeline/span_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

constexpr std::size_t kSpansBetweenPrunings = 1 << 14;
constexpr int kSlotBits = 28;
constexpr SpanId kDropped{-1};

std::size_t slot_of(SpanId id) { return static_cast<std::size_t>(id) & ((std::size_t{1} << kSlotBits) - 1); }

}  // namespace

SpanId SpanLog::open(Duration now, Duration start, DeviceClassId device, OpId op, Cause cause) {
  if (free_slots_.empty() && spans_.size() >= prune_at_) prune(now);
  std::size_t slot = spans_.size();
  if (free_slots_.empty()) {
    spans_.emplace_back();
  } else {
    slot = free_slots_.back();
    free_slots_.pop_back();
  }
  const SpanId id{opened_++ << kSlotBits | static_cast<std::int64_t>(slot)};
  spans_[slot] = {id, cause, start, Duration::max(), device, op};
  return id;
}

SpanLog::Span& SpanLog::operator[](SpanId id) { return spans_[slot_of(id)]; }

void SpanLog::finish(Duration end) {
  prune(end);
  std::vector<int> places(spans_.size(), -1);  // By slot.
  for (Span& span : spans_) {
    if (find(span.cause) == nullptr) span.cause.reset();
  }
  std::erase_if(spans_, [](const Span& span) { return span.id == kDropped; });
  const auto order = [](const Span& span) { return std::pair(span.start, span.id); };
  if (!std::ranges::is_sorted(spans_, {}, order)) std::ranges::sort(spans_, {}, order);
  for (int place = 0; place < std::ssize(spans_); ++place)
    places[slot_of(std::exchange(spans_[place].id, SpanId{place}))] = place;
  for (Span& span : spans_) {
    if (span.cause) span.cause = SpanId{places[slot_of(*span.cause)]};
  }
  const auto last = std::ranges::max_element(spans_, {}, &Span::end);
  for (const Span* span = spans_.empty() ? nullptr : &*last; span != nullptr; span = find(span->cause))
    spans_[slot_of(span->id)].is_critical = true;
}

const SpanLog::Span* SpanLog::find(Cause id) const {
  return id && spans_[slot_of(*id)].id == id ? &spans_[slot_of(*id)] : nullptr;
}

// A span's cause ends just as it starts, so one that ended before now and caused nothing so far never will.
void SpanLog::prune(Duration now) {
  std::vector<bool> is_needed(spans_.size());
  std::size_t on_paths = 0;
  std::size_t kept = 0;
  for (const Span& root : spans_) {
    if (root.end < now || root.id == kDropped) continue;
    for (const Span* span = &root; span != nullptr && !is_needed[slot_of(span->id)]; span = find(span->cause)) {
      is_needed[slot_of(span->id)] = true;
      if (!span->is_kept) ++on_paths;
    }
  }
  if (on_paths > kLongestCriticalPath) refuse_long_path();
  free_slots_.clear();
  for (std::size_t slot = spans_.size(); slot-- > 0;) {
    if (spans_[slot].is_kept) ++kept;
    if (spans_[slot].is_kept || is_needed[slot]) continue;
    spans_[slot].id = kDropped;
    free_slots_.push_back(static_cast<int>(slot));
  }
  prune_at_ = kept + on_paths + std::max(kSpansBetweenPrunings, on_paths + kept / 2);
}

void SpanLog::refuse_long_path() {
  throw InputError(
      "", fmt::format("the timeline's critical paths pass the limit of {} ops", format_count(kLongestCriticalPath)),
      "run with --no-timeline, or repeat fewer times");
}

}  // namespace podsim
