#pragma once

#include <cstdint>
#include <vector>

#include "engine/sim/time.h"

namespace podsim {

// At most one pending event for each id, earliest first; ties go to the lower sequence number.
// A binary heap that knows where each id stands, since rates move finishing times all the while.
class EventQueue {
 public:
  struct Event {
    Duration time;
    std::uint64_t sequence;
    int id;
    bool before(const Event& other) const { return time != other.time ? time < other.time : sequence < other.sequence; }
  };

  bool empty() const { return heap_.empty(); }
  const Event& next() const { return heap_.front(); }

  // Adds the event, or moves the one that its id has.
  void put(const Event& event) {
    if (event.id >= static_cast<int>(position_.size())) position_.resize(event.id + 1, kAbsent);
    if (position_[event.id] == kAbsent) {
      position_[event.id] = static_cast<int>(heap_.size());
      heap_.push_back(event);
    }
    settle(position_[event.id], event);
  }

  void remove(int id) {
    if (id >= static_cast<int>(position_.size()) || position_[id] == kAbsent) return;
    const int hole = position_[id];
    const Event last = heap_.back();
    position_[id] = kAbsent;
    heap_.pop_back();
    if (last.id != id) settle(hole, last);
  }

 private:
  static constexpr int kAbsent = -1;

  void settle(int hole, const Event& event) {
    for (int parent = (hole - 1) / 2; hole > 0 && event.before(heap_[parent]); parent = (hole - 1) / 2) {
      place(hole, heap_[parent]);
      hole = parent;
    }
    const int size = static_cast<int>(heap_.size());
    for (int child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
      if (child + 1 < size && heap_[child + 1].before(heap_[child])) ++child;
      if (!heap_[child].before(event)) break;
      place(hole, heap_[child]);
      hole = child;
    }
    place(hole, event);
  }

  void place(int at, const Event& event) {
    heap_[at] = event;
    position_[event.id] = at;
  }

  std::vector<Event> heap_;
  std::vector<int> position_;
};

}  // namespace podsim
