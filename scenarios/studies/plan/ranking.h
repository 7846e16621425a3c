#pragma once

#include <deque>
#include <map>
#include <vector>

#include "scenarios/studies/plan/limits.h"
#include "scenarios/studies/plan/search_space.h"

namespace podsim {

// What a search has learnt of one choice.
struct Trial {
  Choice choice;
  Summary summary;
  bool is_bound = false;  // It was not simulated, and its summary holds only lower bounds.
  double score = 0;       // What is minimised.
  std::vector<Violation> violations;

  // How far it is from qualifying: the product of the ratios by which it passes limits.
  double excess() const;
  bool lacks_memory() const;
};

// The trials of a search: the best, the frontier of time and cost, and those that break a limit.
class Ranking {
 public:
  Ranking(const PlanRequest& request, const SearchSpace& space) : request_(request), space_(space) {}

  Trial judged(const Choice& choice, Summary summary, bool is_bound) const;
  void add(Trial judged);

  const std::deque<Trial>& trials() const { return trials_; }
  const Trial* best() const { return best_.empty() ? nullptr : best_.front(); }

  // Past this time for a step, a choice with these bounds would be neither ranked nor on the frontier.
  double seconds_to_beat(const Trial& bound) const;

  // With `finds_headroom`, served candidates are run again to find the highest rate that meets their target.
  PlanReport report(bool finds_headroom, int threads) const;

 private:
  PlanReport::Candidate candidate(const Trial& trial, bool finds_headroom) const;
  void add_misses(PlanReport& report) const;
  void add_advice(PlanReport& report) const;

  const PlanRequest& request_;
  const SearchSpace& space_;
  std::deque<Trial> trials_;
  std::vector<const Trial*> best_;
  std::vector<const Trial*> frontier_;  // Fastest first. Serving has none, since its trace sets its time.
};

}  // namespace podsim
