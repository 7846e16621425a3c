#include "models/pod/prepare/folded_traffic.h"

#include <algorithm>
#include <cmath>

#include "engine/base/check.h"
#include "models/pod/prepare/unit_use.h"

namespace podsim {

TimeCategory category_of(const Phase& phase, const Link* busiest) {
  if (busiest == nullptr || busiest->is_ici() || busiest->kind == LinkKind::kDieToDie) return TimeCategory::kIci;
  return phase.dcn_messages > 0 ? TimeCategory::kDcn : TimeCategory::kHost;
}

namespace {

class PhaseFolder {
 public:
  PhaseFolder(const Pod& pod, const Communicators& communicators, const Folding& folding)
      : pod_(pod), communicators_(communicators), folding_(folding), seconds_(folding.resources()) {}

  // The entries are those of one class of communicators.
  FoldedPhase fold(const TrafficPlan& plan, std::span<const TrafficPlan::Entry> entries, RouteSetId routes, int index) {
    const Phase& own = plan.phases[routes][entries.front().first_phase + index];
    const BusiestLink busiest = busiest_link(pod_.fabric, own);
    FoldedPhase folded{.latency = to_duration((index == 0 ? plan.launch : 0) + phase_latency(pod_, own)),
                       .category = category_of(own, busiest.link),
                       .cut = own.cut};
    if (folded.cut) {
      const auto original = [&](ChipId chip) {
        return pod_.fabric.chip_of(folding_.devices.original(pod_.fabric.device_id(chip, 0)));
      };
      folded.cut = {original(folded.cut->from), original(folded.cut->to)};
      folded.on_links.demands = {{folding_.no_path(), 1}};
    } else {
      bytes_routed_ = bytes_represented_ = 0;
      for (const TrafficPlan::Entry& entry : entries) load_links(plan.phases[routes][entry.first_phase + index]);
      check_invariant(std::abs(bytes_represented_ - bytes_routed_) <= 1e-6 * bytes_routed_,
                      "folding conserves the bytes on links");
      folded.on_links = take_part(busiest.seconds_per_byte);
    }
    if (pod_.device.ideal()) return folded;
    const double hbm_seconds = own.hbm_bytes / pod_.device.hbm_bandwidth();
    for (const TrafficPlan::Entry& entry : entries) {
      for (const DeviceId device : communicators_.all()[entry.communicator].members) {
        if (const auto id = folding_.devices.represented_by(device))
          seconds_.add(Folding::resource(*id, Unit::kHbm), hbm_seconds);
      }
    }
    folded.in_hbm = take_part(hbm_seconds / kHbmWeight);
    return folded;
  }

 private:
  FoldedPhase::Part take_part(double seconds_per_byte) {
    FoldedPhase::Part part{seconds_per_byte};
    part.demands.reserve(seconds_.size());
    seconds_.drain([&](ResourceId id, double seconds) { part.demands.push_back({id, seconds / seconds_per_byte}); });
    return part;
  }

  void load_links(const Phase& phase) {
    for (const auto& [link, bytes] : phase.loads) {
      bytes_routed_ += bytes;
      const auto id = folding_.links.represented_by(link);
      if (!id) continue;
      bytes_represented_ += bytes * folding_.links.built_size(*id);
      seconds_.add(folding_.resource(*id), bytes / pod_.fabric.link(link).bandwidth);
    }
  }

  const Pod& pod_;
  const Communicators& communicators_;
  const Folding& folding_;
  SparseSum<ResourceId> seconds_;
  double bytes_routed_ = 0;
  double bytes_represented_ = 0;
};

}  // namespace

FoldedTraffic::FoldedTraffic(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                             const Classes& communicator_classes, const Folding& folding) {
  PhaseFolder folder(pod, communicators, folding);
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
        for (int index = 0; index < begin->phase_count; ++index)
          phases_.add(folder.fold(plan, {begin, end}, routes, index));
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
