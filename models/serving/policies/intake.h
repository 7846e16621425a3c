#pragma once

#include <deque>
#include <optional>
#include <span>

#include "models/serving/rank.h"
#include "models/stacks/stack.pb.h"

namespace podsim::serving {

// A replica's requests on their way to a rank. The front end tokenises them in turn. A scheduler of several ranks may
// then hold them back, so that the ranks prefill in the same step.
class Intake {
 public:
  // The settings must outlive it.
  explicit Intake(const Server& server) : server_(server) {}

  void add(Sequence& sequence, Duration now);

  // Gives the ranks those that were ready at `seen`, unless they are held back.
  void release(Duration seen, std::span<Rank> ranks);

  // When the next request will have been tokenised.
  std::optional<Duration> next_ready() const { return tokenising_.empty() ? std::nullopt : tokenising_.front()->ready; }

  int size() const { return static_cast<int>(tokenising_.size() + held_.size()); }
  void clear();

 private:
  const Server& server_;
  std::deque<Sequence*> tokenising_;
  std::deque<Sequence*> held_;
  Duration tokeniser_free_{};
  Duration last_release_{};
};

}  // namespace podsim::serving
