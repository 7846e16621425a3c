#include "models/serving/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/serving/policies/cache_transfers.h"
#include "models/serving/policies/routers.h"
#include "models/serving/policies/speculation.h"

namespace podsim::serving {
namespace {

constexpr std::int64_t kStepsBetweenReports = 1 << 14;

Folding unfolded(const Fabric& fabric) {
  const BuiltSlices slices = BuiltSlices::every_one(fabric.slices());
  return {{Classes::singletons(fabric.devices()), slices},
          {Classes::singletons(fabric.slices() * fabric.links_per_slice()), slices}};
}

RequestRouter router_of(const ServingWorkload& workload) {
  if (workload.router() == ServingWorkload::ROUND_ROBIN) return round_robin_router();
  return workload.router() == ServingWorkload::PREFIX ? route_by_prefix : route_to_least_loaded;
}

// Takes requests in, hands them to replicas, and moves them on when they are prefilled or when their replica dies.
class Cluster final : public Actor, Replica::Owner {
 public:
  Cluster(PodResources& resources, const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
          const std::vector<Request>& requests, std::optional<int> clients, const Listeners& listeners)
      : Actor(resources.engine()),
        resources_(resources),
        limits_(limits),
        costs_(costs),
        requests_(requests),
        clients_(clients),
        listeners_(listeners),
        prefill_replicas_(workload.prefill_replicas()),
        route_(router_of(workload)),
        speculation_(limits.decode_width - 1, workload.speculation().acceptance(), workload.seed()),
        transfers_(costs.site().pod, costs.site().options.routing(), costs.site().layout, resources,
                   [this](Sequence& sequence) { cache_landed(sequence); }) {
    const ReplicaLayout& layout = costs.site().layout;
    const Scheduler schedule =
        workload.scheduler() == Server::CHUNKED ? schedule_chunked_prefill : schedule_prefill_first;
    for (int index = 0; index < layout.replicas(); ++index) {
      const bool takes_prompts = prefill_replicas_ == 0 || index < prefill_replicas_;
      replicas_.emplace_back(engine(), Replica::Setup{*this, schedule, limits, layout.ranks(), listeners.observer},
                             index, workload.prefix_cache() && takes_prompts);
    }
    record_.requests.resize(requests.size());
    for (const Request& request : requests) tokens_in_all_ += request.output_tokens;
    resources.add_listener(*this);
    apply_faults();
    engine().set_timer({}, {this});
  }

  std::optional<Record> run() {
    for (std::int64_t steps = 1; !is_given_up_ && (next_ < requests_.size() || !sequences_.empty()); ++steps) {
      if (!engine().step()) throw standstill();
      if (steps % kStepsBetweenReports == 0 && listeners_.progress) listeners_.progress(tokens_made_ / tokens_in_all_);
    }
    if (is_given_up_) return std::nullopt;
    record_.time = engine().now();
    record_.events = engine().events();
    record_.transfer_bytes = transfers_.bytes();
    record_.transfer_dcn_bytes = transfers_.dcn_bytes();
    for (const Replica& replica : replicas_) {
      for (const Rank& rank : replica.ranks()) {
        record_.preemptions += rank.preemptions();
        record_.prefix_hit_tokens += rank.prefix_hit_tokens();
        record_.cache_peak = std::max(record_.cache_peak, rank.pool().peak_bytes());
      }
    }
    return std::move(record_);
  }

 private:
  // Requests arrive.
  void activity_ended(Engine::Tag /*tag*/) override {
    const auto is_due = [&] {
      return clients_ ? std::cmp_less(next_, *clients_) : requests_[next_].arrival <= engine().now();
    };
    while (next_ < requests_.size() && is_due()) take_next_request();
    if (!clients_ && next_ < requests_.size()) engine().set_timer(requests_[next_].arrival - engine().now(), {this});
  }

  void take_next_request() {
    const auto id = static_cast<int>(next_++);
    dispatch(sequences_.try_emplace(sequences_.end(), id, Sequence{id, requests_[id], {engine().now()}})->second);
  }

  // If no replica is left to prefill, those that decode do that too. If none is left at all, it waits for one.
  void dispatch(Sequence& sequence) {
    const std::vector<Replica*>& able = prefillers_.empty() ? decoders_ : prefillers_;
    if (able.empty()) return;
    Replica& replica = route_(able, sequence.request);
    replica.rank_for(sequence.request).enqueue(sequence);
    replica.wake();
  }

  void price(int replica, std::span<const RankBatch> batches, bool follows_a_step,
             std::span<StepCost> stages) override {
    const double prompt_share = costs_.price(batches, limits_, *health_, replica, follows_a_step, stages);
    for (const StepCost& stage : stages) {
      record_.work.add(stage);
      record_.prompt_seconds += prompt_share * stage.seconds;
    }
  }

  void step_ended(std::span<const RankBatch> batches) override {
    std::size_t decodes = 0;
    for (const RankBatch& batch : batches) {
      decodes += batch.decodes.size();
      for (const Piece& piece : batch.decodes) end_decode(*piece.sequence);
      for (const Piece& piece : batch.prompts) end_prompt_piece(piece);
    }
    record_.decode_steps += decodes > 0 ? 1 : 0;
    record_.decoded_requests += static_cast<double>(decodes);
    record_.gaps.add(last_gap_, std::exchange(equal_gaps_, 0));
  }

  void end_decode(Sequence& sequence) {
    --sequence.steps_under_way;
    const int tokens = std::min(speculation_.draw_tokens(), sequence.request.output_tokens - sequence.generated);
    sequence.computed += tokens;
    emit(sequence, tokens);
    if (sequence.generated == sequence.request.output_tokens) finish(sequence);
  }

  void end_prompt_piece(const Piece& piece) {
    Sequence& sequence = *piece.sequence;
    --sequence.steps_under_way;
    if (piece.keys < sequence.known_tokens()) return;
    emit(sequence, 1);
    if (sequence.generated == sequence.request.output_tokens) return finish(sequence);
    if (sequence.rank->replica() < prefill_replicas_ && !decoders_.empty()) hand_over(sequence);
  }

  // Most sequences of a step have the same gap, so equal ones are counted together.
  void emit(Sequence& sequence, int tokens) {
    RequestTimes& times = sequence.times;
    const Duration now = engine().now();
    if (sequence.generated == 0) {
      times.first_token = now;
    } else {
      const Duration gap = now - times.last_token;
      if (gap != last_gap_) record_.gaps.add(std::exchange(last_gap_, gap), std::exchange(equal_gaps_, 0));
      ++equal_gaps_;
      record_.gaps.add({}, tokens - 1);
      times.longest_gap = std::max(times.longest_gap, gap);
    }
    times.last_token = now;
    sequence.generated += tokens;
    tokens_made_ += tokens;
  }

  void finish(Sequence& sequence) {
    const int id = sequence.id;
    withdraw(sequence);
    record_.requests[id] = sequence.times;
    if (listeners_.goes_on && !listeners_.goes_on(sequence.request, sequence.times)) is_given_up_ = true;
    sequences_.erase(id);
    if (clients_ && next_ < requests_.size()) take_next_request();
  }

  void hand_over(Sequence& sequence) {
    Rank& source = *sequence.rank;
    source.remove(sequence);
    sequence.source = &source;
    sequence.source_lease = std::exchange(sequence.lease, {});
    Replica& decoder = route_to_least_loaded(decoders_, sequence.request);
    decoder.least_loaded_rank().enqueue(sequence);
    decoder.wake();
  }

  void fetch_cache(Sequence& sequence) override {
    transfers_.start(sequence, limits_.cache_size.of(sequence.computed));
  }

  void cache_landed(Sequence& sequence) {
    release_source(sequence);
    sequence.rank->land(sequence);
    replicas_[sequence.rank->replica()].wake();
  }

  void release_source(Sequence& sequence) {
    Rank& source = *std::exchange(sequence.source, nullptr);
    source.pool().release(sequence.request, sequence.source_lease);
    replicas_[source.replica()].wake();
  }

  // Takes a sequence out of its queue, and frees all that it holds.
  void withdraw(Sequence& sequence) {
    Rank& rank = *sequence.rank;
    rank.remove(sequence);
    rank.pool().release(sequence.request, sequence.lease);
    replicas_[rank.replica()].wake();
    sequence.steps_under_way = 0;
    if (sequence.source == nullptr) return;
    transfers_.cancel(sequence);
    release_source(sequence);
  }

  void settle() override {
    const auto& changes = costs_.site().pod.faults.changes();
    if (change_ + 1 == changes.size() || engine().now() < changes[change_ + 1].time) return;
    ++change_;
    apply_faults();
  }

  // A request whose cache is lost keeps the tokens that it has sent, and is prefilled again elsewhere.
  void apply_faults() {
    health_ = &costs_.health_at(engine().now());
    const auto is_dead = [&](const Rank* rank) { return rank != nullptr && !health_->is_alive[rank->replica()]; };
    for (auto& [id, sequence] : sequences_) {
      if (!is_dead(sequence.rank) && !is_dead(sequence.source)) continue;
      withdraw(sequence);
      ++record_.restarts;
    }
    prefillers_.clear();
    decoders_.clear();
    for (int index = 0; index < std::ssize(replicas_); ++index) {
      if (health_->is_alive[index]) {
        (index < prefill_replicas_ ? prefillers_ : decoders_).push_back(&replicas_[index]);
      } else {
        replicas_[index].die();
      }
    }
    for (auto& [id, sequence] : sequences_) {
      if (sequence.rank == nullptr) dispatch(sequence);
    }
  }

  StuckError standstill() const {
    std::vector<std::string> lines = resources_.dead_chips();
    lines.insert(lines.begin(),
                 fmt::format("at {}, {} requests cannot end, since {}", format_seconds(to_seconds(engine().now())),
                             format_count(std::ssize(sequences_)),
                             prefillers_.empty() && decoders_.empty()
                                 ? "every replica has a dead chip, or chips that cannot reach each other"
                                 : "dead links cut the replicas that prefill off from those that decode"));
    return StuckError{join(lines, "\n  ")};
  }

  PodResources& resources_;
  const Limits& limits_;
  StepCosts& costs_;
  const std::vector<Request>& requests_;
  std::optional<int> clients_;
  const Listeners& listeners_;
  int prefill_replicas_;
  RequestRouter route_;
  Speculation speculation_;
  CacheTransfers transfers_;
  std::deque<Replica> replicas_;

  std::size_t change_ = 0;  // Of the pod's faults, the latest.
  const Health* health_ = nullptr;
  std::vector<Replica*> prefillers_;  // The live replicas that only prefill.
  std::vector<Replica*> decoders_;    // All other live ones.

  std::size_t next_ = 0;  // The first request that has not arrived.
  std::map<int, Sequence> sequences_;
  Record record_;
  Duration last_gap_{};
  std::int64_t equal_gaps_ = 0;
  double tokens_made_ = 0;
  double tokens_in_all_ = 0;
  bool is_given_up_ = false;
};

}  // namespace

std::optional<Record> run_cluster(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                                  const std::vector<Request>& requests, std::optional<int> clients,
                                  const Listeners& listeners) {
  const Pod& pod = costs.site().pod;
  const Folding folding = unfolded(pod.fabric);
  Engine engine;
  PodResources resources(pod, folding, engine);
  return Cluster(resources, workload, limits, costs, requests, clients, listeners).run();
}

}  // namespace podsim::serving
