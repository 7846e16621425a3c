#pragma once

#include <set>
#include <utility>

namespace podsim {

// The work left to members that all work at one rate. One count of work done serves them all, and each ends at its own
// mark on that count. Only the first to end is kept up to date, so a change of rate costs the same for any number.
class WorkCount {
  struct Mark {
    mutable long double count;  // A double would blur picoseconds in a count that lasts for hours.
    int id;

    bool operator<(const Mark& other) const { return count < other.count; }
  };

 public:
  using Member = std::multiset<Mark>::const_iterator;

  bool empty() const { return marks_.empty(); }
  int size() const { return static_cast<int>(marks_.size()); }
  Member first() const { return marks_.begin(); }
  double left(Member member) const { return first_left_ + static_cast<double>(member->count - first()->count); }

  double first_left() const { return first_left_; }
  void set_first_left(double work) { first_left_ = work; }

  Member add(int id, double work) {
    constexpr double kWidestRatio = 1e6;
    long double done = empty() ? 0 : first()->count - first_left_;
    if (done > kWidestRatio * work) {  // The count would blur the new member's end, so it starts again.
      for (const Mark& mark : marks_) mark.count -= done;
      done = 0;
    }
    const Mark mark{done + work, id};
    if (spare_) spare_.value() = mark;
    const auto member = spare_ ? marks_.insert(std::move(spare_)) : marks_.insert(mark);
    if (member == first()) first_left_ = work;
    return member;
  }

  void remove(Member member) {
    if (member == first() && size() > 1) first_left_ = left(std::next(member));
    spare_ = marks_.extract(member);
  }

 private:
  double first_left_ = 0;
  std::multiset<Mark> marks_;
  std::multiset<Mark>::node_type spare_;  // Most counts have one member at a time, and so never allocate again.
};

}  // namespace podsim
