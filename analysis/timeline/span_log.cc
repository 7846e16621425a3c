#include "analysis/timeline/span_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

constexpr std::size_t kSpansBetweenPrunings = 1 << 14;
constexpr std::size_t kMostSpooled = 200'000'000;  // That is 8 GB.
constexpr int kSlotBits = 28;
constexpr SpanId kDropped{-1};

SpanId id_of(std::int64_t number, std::size_t slot) {
  return SpanId{number << kSlotBits | static_cast<std::int64_t>(slot)};
}
std::size_t slot_of(SpanId id) { return static_cast<std::size_t>(id) & ((std::size_t{1} << kSlotBits) - 1); }

}  // namespace

SpanLog::SpanLog(int device_classes, std::size_t most_in_memory)
    : most_in_memory_(most_in_memory), most_spooled_(std::min(kMostSpooled, device_classes * kLongestCriticalPath)) {}

std::size_t SpanLog::take_slot() {
  if (free_slots_.empty()) {
    spans_.emplace_back();
    return spans_.size() - 1;
  }
  const int slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

SpanId SpanLog::open(Duration now, Duration start, DeviceClassId device, OpId op, Cause cause) {
  const SpanId id = id_of(opened_++, take_slot());
  (*this)[id] = {id, cause, start, Duration::max(), device, op};
  if (free_slots_.empty() && spans_.size() >= prune_at_) prune(now);
  return id;
}

SpanLog::Span& SpanLog::operator[](SpanId id) { return spans_[slot_of(id)]; }

// A placeholder that lasts until then has the span as its cause, so pruning spares both. Later it is dropped itself.
void SpanLog::hold(Duration now, Duration until, SpanId id) {
  (*this)[open(now, now, DeviceClassId(), OpId(), id)].end = until;
  ++holds_;
}

void SpanLog::finish(Duration end) {
  prune(end);
  mark_critical_path();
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
}

void SpanLog::mark_critical_path() {
  const auto lateness = [](const Span& span) {
    return std::tuple(span.id != kDropped, span.end, -span.start, -static_cast<std::int64_t>(span.id));
  };
  const auto last = std::ranges::max_element(spans_, {}, lateness);
  std::size_t not_kept = 0;
  for (Cause id = last == spans_.end() || last->id == kDropped ? Cause() : last->id; find(id) != nullptr;) {
    (*this)[*id].is_critical = true;
    if (!(*this)[*id].is_kept && ++not_kept > kLongestCriticalPath) refuse_long_path();
    if ((*this)[*id].spooled_cause != kNone) restore_cause_of(*id);
    id = (*this)[*id].cause;
  }
}

void SpanLog::restore_cause_of(SpanId id) {
  Spooled cause{};
  spool_.read((*this)[id].spooled_cause * sizeof(Spooled), {reinterpret_cast<char*>(&cause), sizeof(Spooled)});
  if (find(cause.id) == nullptr) {
    if (free_slots_.empty() && spans_.size() == spans_.capacity())  // Growing by steps would copy a long path.
      spans_.reserve(spans_.size() + std::min<std::size_t>(spooled_, kLongestCriticalPath));
    cause.id = id_of(static_cast<std::int64_t>(cause.id) >> kSlotBits, take_slot());
    (*this)[cause.id] = {cause.id, std::nullopt, cause.start, cause.end, cause.device, cause.op};
  }
  (*this)[id].cause = cause.id;
  (*this)[cause.id].spooled_cause = static_cast<int>(cause.cause);
}

const SpanLog::Span* SpanLog::find(Cause id) const {
  return id && spans_[slot_of(*id)].id == id ? &spans_[slot_of(*id)] : nullptr;
}

// A span's cause ends just as it starts, so one that ended before now and caused nothing so far never will.
std::size_t SpanLog::mark(Duration now, std::vector<bool>& is_needed) const {
  is_needed.assign(spans_.size(), false);
  std::size_t on_paths = 0;
  for (const Span& root : spans_) {
    if (root.end < now || root.id == kDropped) continue;
    for (const Span* span = &root; span != nullptr && !is_needed[slot_of(span->id)]; span = cause_in_memory(*span)) {
      is_needed[slot_of(span->id)] = true;
      if (!span->is_kept) ++on_paths;
    }
  }
  return on_paths;
}

// Each path is written from its end, which is the order in which it will be read.
void SpanLog::spool_paths(Duration now) {
  std::vector<int> places(spans_.size(), kNone);  // By slot.
  const auto place_of = [&](const Span& span) -> int& { return places[slot_of(span.id)]; };
  for (const Span& root : spans_) {
    // A root's own cause stays in memory, since it may be held.
    const Span* const last = root.end < now || root.id == kDropped ? nullptr : cause_in_memory(root);
    const Span* const first = last == nullptr || last->end >= now ? nullptr : cause_in_memory(*last);
    if (first == nullptr) continue;
    for (const Span* span = first; span != nullptr && place_of(*span) == kNone;) {
      place_of(*span) = spooled_++;
      const Span* const cause = cause_in_memory(*span);
      const int next = cause == nullptr ? span->spooled_cause : place_of(*cause) == kNone ? spooled_ : place_of(*cause);
      const Spooled record{span->id, span->start, span->end, span->device, span->op, next};
      spool_.append({reinterpret_cast<const char*>(&record), sizeof(Spooled)});
      span = cause;
    }
    (*this)[last->id].spooled_cause = place_of(*first);
  }
}

void SpanLog::prune(Duration now) {
  std::vector<bool> is_needed;
  std::size_t on_paths = mark(now, is_needed);
  if (on_paths > most_in_memory_) {
    spool_paths(now);
    on_paths = mark(now, is_needed);
  }
  std::size_t kept = 0;
  free_slots_.clear();
  for (std::size_t slot = spans_.size(); slot-- > 0;) {
    if (spans_[slot].is_kept) ++kept;
    if (spans_[slot].is_kept || is_needed[slot]) continue;
    spans_[slot].id = kDropped;
    free_slots_.push_back(static_cast<int>(slot));
  }
  if (on_paths > kLongestCriticalPath || std::cmp_greater(spooled_, kept + most_spooled_)) refuse_long_path();
  prune_at_ = kept + on_paths + std::max(kSpansBetweenPrunings, on_paths + kept / 2);
}

void SpanLog::refuse_long_path() {
  throw InputError("",
                   fmt::format("the timeline's critical paths pass the limit of {} ops in one, or {} in all",
                               format_count(kLongestCriticalPath), format_count(kMostSpooled)),
                   "run with --no-timeline, or repeat fewer times");
}

}  // namespace podsim
