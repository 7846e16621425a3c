#pragma once

#include <deque>
#include <vector>

#include "models/pod/run/watch.h"
#include "scenarios/studies/plan/leaderboard.h"
#include "scenarios/studies/plan/search_space.h"

namespace podsim {

// The trials of a search: the best, the frontier of time and cost, and those that break a limit.
class Ranking {
 public:
  Ranking(const PlanRequest& request, const SearchSpace& space)
      : request_(request),
        space_(space),
        by_mesh_(request.top(), &Choice::untuned),
        by_settings_(request.top(), &Choice::without_layout) {}

  Trial judged(const Choice& choice, Summary summary, bool is_bound) const;
  void add(Trial judged);

  const std::deque<Trial>& trials() const { return trials_; }
  const Trial* best() const { return by_mesh_.rows().empty() ? nullptr : by_mesh_.rows().front(); }
  bool has_qualifier_on_mesh_of(const Choice& choice) const { return by_mesh_.knows_group_of(choice); }

  // Past this time for a step, a choice with these bounds would be neither ranked nor on the frontier.
  double seconds_to_beat(const Trial& bound) const;

  // Unless `headroom` is null, servers are run again under that watch, to find the highest rate that meets their
  // target. A server whose run it stops gets no headroom.
  PlanReport report(const Watch* headroom, int threads) const;

 private:
  PlanReport::Candidate candidate(const Trial& trial, const Watch* headroom) const;
  std::vector<const Trial*> rows() const;

  const PlanRequest& request_;
  const SearchSpace& space_;
  std::deque<Trial> trials_;
  Leaderboard by_mesh_;
  Leaderboard by_settings_;             // It fills the rows that are left if few meshes qualify.
  std::vector<const Trial*> frontier_;  // Fastest first. Serving has none, since its trace sets its time.
};

}  // namespace podsim
