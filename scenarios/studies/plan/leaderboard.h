#pragma once

#include <map>
#include <vector>

#include "scenarios/studies/plan/trial.h"

namespace podsim {

// The best few trials, with at most one from each group of like choices.
class Leaderboard {
 public:
  using Grouping = Choice (Choice::*)() const;

  Leaderboard(int size, Grouping group_of) : size_(size), group_of_(group_of) {}

  void add(const Trial* trial);

  const std::vector<const Trial*>& rows() const { return rows_; }
  bool is_full() const { return std::ssize(rows_) == size_; }
  bool knows_group_of(const Choice& choice) const { return best_of_group_.contains((choice.*group_of_)()); }

  // With a higher score, this choice would get no row.
  double score_to_beat(const Choice& choice) const;

  // Of equals, the simpler choice goes first.
  static bool goes_before(const Trial* a, const Trial* b) {
    return std::tie(a->score, a->choice) < std::tie(b->score, b->choice);
  }

 private:
  int size_;
  Grouping group_of_;
  std::map<Choice, const Trial*> best_of_group_;
  std::vector<const Trial*> rows_;
};

}  // namespace podsim
