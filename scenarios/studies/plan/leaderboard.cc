#include "scenarios/studies/plan/leaderboard.h"

#include <algorithm>
#include <cmath>

namespace podsim {

void Leaderboard::add(const Trial* trial) {
  const Trial*& best = best_of_group_[(trial->choice.*group_of_)()];
  if (best != nullptr && !goes_before(trial, best)) return;
  std::erase(rows_, best);
  best = trial;
  rows_.insert(std::ranges::upper_bound(rows_, trial, goes_before), trial);
  if (std::ssize(rows_) > size_) rows_.pop_back();
}

double Leaderboard::score_to_beat(const Choice& choice) const {
  const auto own = best_of_group_.find((choice.*group_of_)());
  return std::min(own == best_of_group_.end() ? HUGE_VAL : own->second->score,
                  is_full() ? rows_.back()->score : HUGE_VAL);
}

}  // namespace podsim
