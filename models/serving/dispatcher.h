#pragma once

#include <deque>
#include <vector>

#include "models/serving/policies/routers.h"
#include "models/serving/serving.pb.h"

namespace podsim::serving {

// Holds the replicas, and hands each sequence to one that is alive.
class Dispatcher {
 public:
  Dispatcher(Engine& engine, const ServingWorkload& workload, const Replica::Setup& setup, int replicas);

  const std::deque<Replica>& replicas() const { return replicas_; }

  // Call it when the rank has lost a sequence or gained room.
  void wake(const Rank& rank);

  // The sequences of dead replicas must have been taken from them.
  void set_alive(const std::vector<bool>& is_alive);
  bool has_live_replica() const { return !prefillers_.empty() || !decoders_.empty(); }

  // If no replica is left to prefill, those that decode do that too. If none is left at all, the sequence waits.
  void dispatch(Sequence& sequence);

  // Whether this rank only prefills, and another is alive to decode.
  bool hands_over(const Rank& rank) const { return rank.replica() < prefill_replicas_ && !decoders_.empty(); }

  // Moves a sequence from such a rank to one that decodes. Its cache stays behind.
  void hand_over(Sequence& sequence);

 private:
  void recount(int replica) { (replica < prefill_replicas_ ? prefillers_ : decoders_).recount(replicas_[replica]); }

  int prefill_replicas_;
  RequestRouter route_;
  std::deque<Replica> replicas_;
  LiveReplicas prefillers_;  // The live replicas that only prefill.
  LiveReplicas decoders_;    // All other live ones.
};

}  // namespace podsim::serving
