#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "models/pod/prepare/circuits.h"
#include "models/pod/run/pod_resources.h"
#include "models/pod/run/transit.h"
#include "models/serving/rank.h"
#include "models/serving/site.h"

namespace podsim::serving {

// Disaggregated prefill. Each device of the rank that decodes a sequence pulls its part of the cache from its
// counterpart in the rank that prefilled it. Transfers share links fairly, and go round those that die.
class CacheTransfers final : public Actor {
 public:
  using Landed = std::function<void(Sequence&)>;

  // If any cache is to be sent, the resources must not be folded. All arguments must outlive this.
  CacheTransfers(const Site& site, PodResources& resources, Landed landed);

  // From the sequence's `source` to its `rank`.
  void start(Sequence& sequence, std::int64_t bytes_per_device);
  void cancel(const Sequence& sequence);

  // Totals of the transfers that have ended.
  double bytes() const { return bytes_; }
  double dcn_bytes() const { return dcn_bytes_; }
  const std::map<ResourceId, double>& busy_seconds() const { return busy_seconds_; }

 private:
  // For each byte that each device sends.
  struct Route {
    FoldedPhase phase;
    double bytes = 0;
    double dcn_bytes = 0;
  };
  struct Flow {
    Sequence* sequence;
    double bytes_per_device;
    const Route* route;
    Transit transit;
  };

  void activity_ended(Engine::Tag tag) override;
  void settle() override;
  const Route& route_of(const Sequence& sequence);
  Route find_route(const Rank& from, const Rank& to);

  const Site& site_;
  PodResources& resources_;
  Circuits circuits_;
  PhaseFolder folder_;
  Landed landed_;
  DeadLinkSetId dead_links_;  // Those that the flows' routes avoid.
  std::map<std::tuple<int, int, int, int, DeadLinkSetId>, Route> routes_;
  std::map<int, Flow> flows_;                     // By the sequence's id.
  std::map<const Rank*, Duration> senders_free_;  // When each sender's queue is next empty.
  double bytes_ = 0;
  double dcn_bytes_ = 0;
  std::map<ResourceId, double> busy_seconds_;
};

}  // namespace podsim::serving
