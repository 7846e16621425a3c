#include "models/serving/dispatcher.h"

#include <utility>

namespace podsim::serving {

Dispatcher::Dispatcher(Engine& engine, const ServingWorkload& workload, const Replica::Setup& setup, int replicas)
    : prefill_replicas_(workload.prefill_replicas()), route_(route_to_least_loaded) {
  if (workload.router() == ServingWorkload::PREFIX) route_ = prefix_router();
  if (workload.router() == ServingWorkload::ROUND_ROBIN) route_ = round_robin_router();
  for (int index = 0; index < replicas; ++index) {
    const bool takes_prompts = prefill_replicas_ == 0 || index < prefill_replicas_;
    replicas_.emplace_back(engine, setup, index, workload.prefix_cache() && takes_prompts);
  }
}

void Dispatcher::set_alive(const std::vector<bool>& is_alive) {
  prefillers_.clear();
  decoders_.clear();
  for (int index = 0; index < std::ssize(replicas_); ++index) {
    if (is_alive[index]) {
      (index < prefill_replicas_ ? prefillers_ : decoders_).push_back(&replicas_[index]);
    } else {
      replicas_[index].die();
    }
  }
}

void Dispatcher::dispatch(Sequence& sequence) {
  if (!has_live_replica()) return;
  route_(prefillers_.empty() ? decoders_ : prefillers_, sequence).accept(sequence);
}

void Dispatcher::hand_over(Sequence& sequence) {
  Rank& source = *sequence.rank;
  source.remove(sequence);
  sequence.source = &source;
  sequence.source_lease = std::exchange(sequence.lease, {});
  Replica& decoder = route_to_least_loaded(decoders_, sequence);
  decoder.least_loaded_rank().enqueue(sequence);
  decoder.wake();
}

}  // namespace podsim::serving
