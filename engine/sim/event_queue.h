#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/sim/time.h"

namespace podsim {

// At most one pending event for each id, earliest first. Events of one instant come in a reproducible order.
//
// Devices in lockstep have thousands of events at one instant, so the heap holds lists of simultaneous events, each by
// its first. It knows where each id stands, since rates move finishing times all the while.
class EventQueue {
 public:
  struct Event {
    Duration time;
    int id;
  };

  EventQueue() { recent_.fill(kNone); }

  bool empty() const { return heap_.empty(); }
  const Event& next() const { return heap_.front(); }

  // Adds the event, or moves the one that its id has.
  void put(const Event& event) {
    if (event.id >= std::ssize(places_)) places_.resize(event.id + 1);
    Place& place = places_[event.id];
    int& recent = recent_[static_cast<std::uint64_t>(event.time.count()) * kScramble >> (64 - kRecentBits)];
    const bool has_list = recent != kNone && recent != event.id && places_[recent].in_heap != kNone &&
                          heap_[places_[recent].in_heap].time == event.time;
    if (place.next != kNone && (has_list || place.next != event.id)) remove(event.id);
    if (has_list) {
      place = {kNone, places_[recent].previous, recent};
      places_[place.previous].next = places_[recent].previous = event.id;
      return;
    }
    if (place.next == kNone) {
      place = {static_cast<int>(heap_.size()), event.id, event.id};
      heap_.push_back(event);
    }
    recent = event.id;
    settle(place.in_heap, event);
  }

  void remove(int id) {
    if (id >= std::ssize(places_) || places_[id].next == kNone) return;
    const auto [hole, previous, next] = places_[id];
    places_[previous].next = next;
    places_[next].previous = previous;
    places_[id] = {};
    if (hole == kNone) return;
    if (next != id) return seat(hole, {heap_[hole].time, next});
    const Event last = heap_.back();
    heap_.pop_back();
    if (last.id != id) settle(hole, last);
  }

 private:
  static constexpr int kNone = -1;
  static constexpr int kRecentBits = 8;
  static constexpr std::uint64_t kScramble = 0x9e3779b97f4a7c15;

  // The lists are circular.
  struct Place {
    int in_heap = kNone;
    int previous = kNone;
    int next = kNone;
  };

  void settle(int hole, const Event& event) {
    for (int parent = (hole - 1) / 2; hole > 0 && event.time < heap_[parent].time; parent = (hole - 1) / 2) {
      seat(hole, heap_[parent]);
      hole = parent;
    }
    const int size = static_cast<int>(heap_.size());
    for (int child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
      child += child + 1 < size && heap_[child + 1].time < heap_[child].time ? 1 : 0;
      if (heap_[child].time >= event.time) break;
      seat(hole, heap_[child]);
      hole = child;
    }
    seat(hole, event);
  }

  void seat(int at, const Event& event) {
    heap_[at] = event;
    places_[event.id].in_heap = at;
  }

  std::vector<Event> heap_;
  std::vector<Place> places_;
  std::array<int, 1 << kRecentBits> recent_;  // The first ids of some lists, by a hash of their times. It may be stale.
};

}  // namespace podsim
