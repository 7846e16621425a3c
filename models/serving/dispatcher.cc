#include "models/serving/dispatcher.h"

#include <utility>

namespace podsim::serving {

Dispatcher::Dispatcher(Engine& engine, const ServingWorkload& workload, const Replica::Setup& setup, int replicas)
    : prefill_replicas_(workload.prefill_replicas()),
      route_([](const LiveReplicas& live, const Sequence& /*sequence*/) -> Replica& { return live.least_loaded(); }) {
  if (workload.router() == ServingWorkload::PREFIX) route_ = prefix_router();
  if (workload.router() == ServingWorkload::ROUND_ROBIN) route_ = round_robin_router();
  for (int index = 0; index < replicas; ++index) {
    const bool takes_prompts = prefill_replicas_ == 0 || index < prefill_replicas_;
    replicas_.emplace_back(engine, setup, index, workload.prefix_cache() && takes_prompts);
  }
}

void Dispatcher::set_alive(const std::vector<bool>& is_alive) {
  prefillers_ = {};
  decoders_ = {};
  for (int index = 0; index < std::ssize(replicas_); ++index) {
    if (is_alive[index]) {
      (index < prefill_replicas_ ? prefillers_ : decoders_).add(replicas_[index]);
    } else {
      replicas_[index].die();
    }
  }
}

void Dispatcher::dispatch(Sequence& sequence) {
  if (!has_live_replica()) return;
  Replica& replica = route_(prefillers_.empty() ? decoders_ : prefillers_, sequence);
  replica.accept(sequence);
  recount(replica.index());
}

void Dispatcher::wake(const Rank& rank) {
  recount(rank.replica());
  replicas_[rank.replica()].wake();
}

void Dispatcher::hand_over(Sequence& sequence) {
  Rank& source = *sequence.rank;
  source.remove(sequence);
  recount(source.replica());
  sequence.source = &source;
  sequence.source_lease = std::exchange(sequence.lease, {});
  Replica& decoder = decoders_.least_loaded();
  decoder.least_loaded_rank().enqueue(sequence);
  recount(decoder.index());
  decoder.wake();
}

}  // namespace podsim::serving
