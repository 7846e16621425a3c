#include "models/pod/prepare/folded_traffic.h"

#include <algorithm>

namespace podsim {

FoldedTraffic::FoldedTraffic(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                             const Classes& communicator_classes, const Folding& folding) {
  PhaseFolder folder(pod, folding);
  std::vector<PhaseFolder::Use> uses;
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
          if (index == 0) phases_.back().latency_s_per_byte = plan.copy_seconds_per_byte;
        }
      }
      begin = end;
    }
  }
}

const FoldedTraffic::PhaseList& FoldedTraffic::phase_list(TrafficPlanId plan, CommunicatorClassId communicator) const {
  const std::vector<PhaseList>& lists = lists_[plan];
  if (communicator < std::ssize(lists) && lists[communicator].communicator == communicator) return lists[communicator];
  return *std::partition_point(lists.begin(), lists.end(),
                               [&](const PhaseList& list) { return list.communicator < communicator; });
}

}  // namespace podsim
