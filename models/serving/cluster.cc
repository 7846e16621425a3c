#include "models/serving/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/serving/dispatcher.h"
#include "models/serving/policies/cache_transfers.h"
#include "models/serving/policies/speculation.h"
#include "models/serving/traffic/arrivals.h"

namespace podsim::serving {
namespace {

constexpr std::int64_t kStepsBetweenReports = 1 << 14;

Folding unfolded(const Fabric& fabric) {
  const BuiltSlices slices = BuiltSlices::every_one(fabric.slices());
  return {{Classes::singletons(fabric.devices()), slices},
          {Classes::singletons(fabric.slices() * fabric.links_per_slice()), slices}};
}

Scheduler scheduler_of(const ServingWorkload& workload) {
  return workload.scheduler() == Server::CHUNKED ? schedule_chunked_prefill : schedule_prefill_first;
}

// Takes each sequence from its arrival to its last token, and restarts it if its replica dies.
class Replicas final : public Cluster, public Actor, Replica::Owner {
 public:
  Replicas(PodResources& resources, const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
           const std::vector<Request>& requests, std::optional<int> clients, const Listeners& listeners)
      : Actor(resources.engine()),
        resources_(resources),
        limits_(limits),
        costs_(costs),
        listeners_(listeners),
        speculation_(limits.decode_width - 1, workload.speculation().acceptance(), workload.seed()),
        transfers_(costs.site(), resources, [this](Sequence& sequence) { cache_landed(sequence); }),
        dispatcher_(engine(), workload,
                    {*this, scheduler_of(workload), costs.site().server, limits, costs.site().layout.ranks(),
                     listeners.observer},
                    costs.site().layout.replicas()),
        arrivals_(engine(), requests, clients, [this](int id, const Request& request) { admit(id, request); }),
        start_(engine().now()) {
    record_.requests.resize(requests.size());
    for (const Request& request : requests) tokens_in_all_ += std::max(1, request.output_tokens);
    resources.add_listener(*this);
    apply_faults();
  }

  std::optional<Record> run() {
    for (std::int64_t steps = 1; !is_given_up_ && !is_done(); ++steps) {
      if (!engine().step()) throw standstill();
      if (steps % kStepsBetweenReports == 0 && listeners_.progress) listeners_.progress(tokens_made_ / tokens_in_all_);
    }
    record_.events = engine().events();
    return is_given_up_ ? std::nullopt : std::optional(take_record());
  }

  bool is_done() const override { return !arrivals_.has_more() && sequences_.empty(); }

  Record take_record() override {
    record_.transfer_seconds = transfers_.busy_seconds();
    record_.transfer_bytes = transfers_.bytes();
    record_.transfer_dcn_bytes = transfers_.dcn_bytes();
    for (const Replica& replica : dispatcher_.replicas()) {
      for (const Rank& rank : replica.ranks()) record_.add_rank(rank);
    }
    return std::move(record_);
  }

  StuckError standstill() const override {
    std::vector<std::string> lines = resources_.dead_chips();
    lines.insert(lines.begin(),
                 fmt::format("at {}, {} requests cannot end, since {}", format_seconds(to_seconds(engine().now())),
                             format_count(std::ssize(sequences_)),
                             !dispatcher_.has_live_replica()
                                 ? "every replica has a dead chip, or chips that cannot reach each other"
                                 : "dead links cut the replicas that prefill off from those that decode"));
    return StuckError{join(lines, "\n  ")};
  }

 private:
  void activity_ended(Engine::Tag /*tag*/) override {}

  void admit(int id, const Request& request) {
    dispatcher_.dispatch(sequences_.try_emplace(sequences_.end(), id, Sequence{id, request, {engine().now()}})->second);
  }

  void price(int replica, std::span<const RankBatch> batches, bool follows_a_step,
             std::span<StepCost> stages) override {
    record_.add_work(stages, costs_.price(batches, limits_, *health_, replica, follows_a_step, stages));
  }

  void step_ended(std::span<const RankBatch> batches) override {
    for (const RankBatch& batch : batches) {
      for (const Piece& piece : batch.decodes) end_decode(*piece.sequence);
      for (const Piece& piece : batch.prompts) end_prompt_piece(piece);
    }
    record_.add_step(batches);
    for (const int id : std::exchange(ended_, {})) listeners_.request_ended(id);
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
    const bool hands_over = dispatcher_.hands_over(*sequence.rank);
    if (hands_over && costs_.site().server.first_token_from_decoder()) {
      --sequence.computed;  // The decoder's first step is the prompt's last token again.
    } else {
      emit(sequence, 1);  // An embedding is sent when a first token would be.
      if (sequence.generated >= sequence.request.output_tokens) return finish(sequence);
    }
    if (hands_over) dispatcher_.hand_over(sequence);
  }

  void emit(Sequence& sequence, int tokens) {
    record_.add_tokens(sequence, tokens, engine().now());
    sequence.generated += tokens;
    tokens_made_ += tokens;
  }

  void finish(Sequence& sequence) {
    const int id = sequence.id;
    withdraw(sequence);
    record_.requests[id] = sequence.times;
    record_.time = engine().now() - start_;
    if (listeners_.goes_on && !listeners_.goes_on(sequence.request, sequence.times)) is_given_up_ = true;
    sequences_.erase(id);
    arrivals_.request_ended(id);
    if (listeners_.request_ended) ended_.push_back(id);
  }

  void fetch_cache(Sequence& sequence) override {
    transfers_.start(sequence, limits_.cache_size.of(sequence.computed));
  }

  void cache_landed(Sequence& sequence) {
    release_source(sequence);
    sequence.rank->land(sequence);
    dispatcher_.wake(*sequence.rank);
  }

  void release_source(Sequence& sequence) {
    Rank& source = *std::exchange(sequence.source, nullptr);
    source.pool().release(sequence.source_lease);
    dispatcher_.wake(source);
  }

  // Takes a sequence out of its queue, and frees all that it holds.
  void withdraw(Sequence& sequence) {
    Rank& rank = *sequence.rank;
    rank.remove(sequence);
    rank.release_pages(sequence);
    dispatcher_.wake(rank);
    sequence.steps_under_way = 0;
    if (sequence.source == nullptr) return;
    transfers_.cancel(sequence);
    release_source(sequence);
  }

  // Only a change of the pod's faults wakes it.
  void settle() override { apply_faults(); }

  // A request whose cache is lost keeps the tokens that it has sent, and is prefilled again elsewhere.
  void apply_faults() {
    health_ = &costs_.health_at(engine().now());
    const auto is_dead = [&](const Rank* rank) { return rank != nullptr && !health_->is_alive[rank->replica()]; };
    for (auto& [id, sequence] : sequences_) {
      if (!is_dead(sequence.rank) && !is_dead(sequence.source)) continue;
      withdraw(sequence);
      ++record_.restarts;
    }
    dispatcher_.set_alive(health_->is_alive);
    for (auto& [id, sequence] : sequences_) {
      if (sequence.rank == nullptr && !sequence.ready) dispatcher_.dispatch(sequence);
    }
  }

  PodResources& resources_;
  const Limits& limits_;
  StepCosts& costs_;
  const Listeners& listeners_;
  Speculation speculation_;
  CacheTransfers transfers_;
  Dispatcher dispatcher_;
  Arrivals arrivals_;
  Duration start_;

  const Health* health_ = nullptr;
  std::map<int, Sequence> sequences_;
  std::vector<int> ended_;  // In the step that is ending.
  Record record_;
  double tokens_made_ = 0;
  double tokens_in_all_ = 0;
  bool is_given_up_ = false;
};

}  // namespace

std::unique_ptr<Cluster> Cluster::start(PodResources& resources, const ServingWorkload& workload, const Limits& limits,
                                        StepCosts& costs, const std::vector<Request>& requests,
                                        std::optional<int> clients, const Listeners& listeners) {
  return std::make_unique<Replicas>(resources, workload, limits, costs, requests, clients, listeners);
}

std::optional<Record> run_cluster(const ServingWorkload& workload, const Limits& limits, StepCosts& costs,
                                  const std::vector<Request>& requests, std::optional<int> clients,
                                  const Listeners& listeners) {
  const Pod& pod = costs.site().pod;
  const Folding folding = unfolded(pod.fabric);
  Engine engine;
  PodResources resources(pod, folding, engine);
  return Replicas(resources, workload, limits, costs, requests, clients, listeners).run();
}

}  // namespace podsim::serving
