#include "models/pod/prepare/folded_traffic.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "engine/base/hash.h"

namespace podsim {
namespace {

// Takes the same phase of each class of an op's groups, and holds each to its share of the links that they have in
// common. If a group could borrow the share of one that is late, the least lag would grow until they took turns, and
// the result would rest on whether they had begun in an exact tie.
void reserve_shares(const Pod& pod, const Folding& folding, std::span<FoldedPhase* const> phases,
                    std::vector<double>& seconds) {
  for (const FoldedPhase* phase : phases) {
    for (const auto& [id, load] : phase->on_links.demands) seconds[id] += load * phase->on_links.seconds_per_byte;
  }
  for (FoldedPhase* phase : phases) {
    double alone = 0;
    double together = 0;
    for (const auto& [id, load] : phase->on_links.demands) {
      const LinkClassId link(id - folding.resource(LinkClassId(0)));
      const double efficiency = pod.efficiency(pod.fabric.link(folding.links.built_representative(link)));
      alone = std::max(alone, load / efficiency);
      together = std::max(together, seconds[id] / phase->on_links.seconds_per_byte / efficiency);
    }
    if (together > alone * (1 + FairShare::kExact)) phase->most_rate = 1 / together;
  }
  for (const FoldedPhase* phase : phases) {
    for (const Demand& demand : phase->on_links.demands) seconds[demand.resource] = 0;
  }
}

}  // namespace

FoldedTraffic::FoldedTraffic(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                             const Classes& communicator_classes, const Classes& program_classes,
                             const Folding& folding) {
  PhaseFolder folder(pod, folding);
  std::vector<PhaseFolder::Use> uses;
  std::vector<double> seconds(folding.resources());
  const auto class_of = [&](const TrafficPlan::Entry& entry) {
    return CommunicatorClassId(communicator_classes.of[entry.communicator]);
  };
  for (const TrafficPlan& plan : planner.plans()) {
    std::vector<PhaseList>& lists = lists_.emplace_back();
    if (!plan.used) continue;
    std::vector<TrafficPlan::Entry> entries = plan.entries;
    std::stable_sort(entries.begin(), entries.end(),
                     [&](const auto& a, const auto& b) { return class_of(a) < class_of(b); });
    for (auto begin = entries.begin(); begin != entries.end();) {
      const auto end =
          std::find_if(begin, entries.end(), [&](const auto& entry) { return class_of(entry) != class_of(*begin); });
      lists.push_back({class_of(*begin), phases_.end_id(), begin->phase_count, begin->algorithm});
      for (RouteSetId routes; routes < plan.phases.end_id(); ++routes) {
        for (int index = 0; index < begin->phase_count; ++index) {
          uses.clear();
          for (const TrafficPlan::Entry& entry : std::span(begin, end))
            uses.push_back(
                {plan.phases[routes][entry.first_phase + index], communicators.all()[entry.communicator].members});
          folder.fold(uses, index == 0 ? plan.launch : 0, phases_.emplace_back());
          std::ranges::sort(phases_.back().on_links.demands, {}, &Demand::resource);  // As a pool wants them.
          if (index == 0) phases_.back().latency_s_per_byte = plan.copy_seconds_per_byte;
        }
      }
      begin = end;
    }
    if (!plan.is_one_op || lists.size() < 2) continue;
    // Only groups whose members run the same ops are sure to want their shares. A pipeline's stages take turns.
    std::map<std::tuple<std::uint64_t, RouteSetId, int>, std::vector<FoldedPhase*>> together;
    for (const PhaseList& list : lists) {
      const CommunicatorId first(communicator_classes.first[list.communicator]);
      std::uint64_t programs = 0;
      for (const DeviceId member : communicators.all()[first].members) programs += mix(0, program_classes.of[member]);
      for (RouteSetId routes; routes < plan.phases.end_id(); ++routes) {
        for (int index = 0; index < list.count; ++index) {
          if (FoldedPhase& phase = phases_[list.at(index, routes)]; !phase.cut)
            together[{programs, routes, index}].push_back(&phase);
        }
      }
    }
    for (const auto& [place, phases] : together) reserve_shares(pod, folding, phases, seconds);
  }
}

const FoldedTraffic::PhaseList& FoldedTraffic::phase_list(TrafficPlanId plan, CommunicatorClassId communicator) const {
  const std::vector<PhaseList>& lists = lists_[plan];
  if (communicator < std::ssize(lists) && lists[communicator].communicator == communicator) return lists[communicator];
  return *std::partition_point(lists.begin(), lists.end(),
                               [&](const PhaseList& list) { return list.communicator < communicator; });
}

}  // namespace podsim
