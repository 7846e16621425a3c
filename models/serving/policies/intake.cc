#include "models/serving/policies/intake.h"

#include <algorithm>
#include <utility>

namespace podsim::serving {
namespace {

// The rank with the fewest prompt tokens to compute, and then with the fewest requests.
Rank& rank_for(const Sequence& sequence, std::span<Rank> ranks) {
  if (ranks.size() == 1) return ranks.front();
  return *std::ranges::min_element(
      ranks, {}, [&](const Rank& rank) { return std::pair(rank.backlog_with(sequence), rank.requests()); });
}

}  // namespace

void Intake::add(Sequence& sequence, Duration now) {
  tokeniser_free_ = std::max(now, tokeniser_free_) + to_duration(server_.tokenise_time() * sequence.known_tokens());
  sequence.ready = tokeniser_free_ + to_duration(server_.request_time());
  tokenising_.push_back(&sequence);
}

// tpu-inference: core/sched/dp_scheduler.py.
void Intake::release(Duration seen, std::span<Rank> ranks) {
  if (size() == 0) return;
  const auto idle = std::ranges::count(ranks, 0, &Rank::requests);
  const auto release_if_due = [&] {
    const bool waits = held_.size() < ranks.size() && std::ssize(held_) > idle &&
                       to_seconds(seen - last_release_) < server_.hold_time();
    if (held_.empty() || (waits && server_.hold_time() > 0)) return;
    last_release_ = seen;
    for (; !held_.empty(); held_.pop_front()) {
      held_.front()->ready.reset();
      rank_for(*held_.front(), ranks).enqueue(*held_.front());
    }
  };
  release_if_due();
  for (; !tokenising_.empty() && tokenising_.front()->ready <= seen; tokenising_.pop_front()) {
    held_.push_back(tokenising_.front());
    release_if_due();
  }
}

void Intake::clear() {
  for (std::deque<Sequence*>* list : {&tokenising_, &held_}) {
    for (Sequence* sequence : std::exchange(*list, {})) sequence->ready.reset();
  }
  tokeniser_free_ = {};
}

}  // namespace podsim::serving
