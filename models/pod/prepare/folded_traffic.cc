#include "models/pod/prepare/folded_traffic.h"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/base/hash.h"

namespace podsim {
namespace {

// The entries of a plan whose communicators are of one class.
struct ClassOfEntries {
  std::span<const TrafficPlan::Entry> entries;
  std::uint64_t programs = 0;  // A fingerprint of what its members run.
};

}  // namespace

class FoldedTraffic::Builder {
 public:
  Builder(const Pod& pod, const Communicators& communicators, const Folding& folding, FoldedTraffic& traffic)
      : pod_(pod),
        communicators_(communicators),
        folding_(folding),
        traffic_(traffic),
        folder_(pod, folding),
        seconds_(folding.resources()) {}

  void add(const TrafficPlan& plan, std::span<const ClassOfEntries> classes, std::span<const PhaseList> lists,
           RouteSetId routes) {
    std::vector<FoldedPhaseId>& ids = traffic_.ids_[routes];
    const FoldedPhaseId first_new = traffic_.phases_.end_id();
    // Only groups whose members run the same ops are sure to want their shares. A pipeline's stages take turns.
    std::map<std::pair<std::uint64_t, int>, std::vector<std::size_t>> together;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      for (int index = 0; index < lists[i].count; ++index) {
        const bool is_unchanged = std::ranges::all_of(
            classes[i].entries, [&](const auto& entry) { return plan.is_unchanged(routes, entry, index); });
        ids.push_back(is_unchanged ? traffic_.phase_of(lists[i], index, RouteSetId(routes - 1))
                                   : fold(plan, classes[i].entries, index, routes));
        if (plan.is_one_op && classes.size() > 1 && !traffic_.phases_[ids.back()].cut)
          together[{classes[i].programs, index}].push_back(ids.size() - 1);
      }
    }
    for (const auto& [key, places] : together) reserve_shares(places, first_new, ids);
  }

 private:
  FoldedPhaseId fold(const TrafficPlan& plan, std::span<const TrafficPlan::Entry> entries, int index,
                     RouteSetId routes) {
    uses_.clear();
    for (const TrafficPlan::Entry& entry : entries)
      uses_.push_back({plan.phase(routes, entry, index), communicators_.all()[entry.communicator].members});
    FoldedPhase phase;
    folder_.fold(uses_, index == 0 ? plan.launch : 0, phase);
    std::ranges::sort(phase.on_links.demands, {}, &Demand::resource);  // So an op's traffic is listed by link.
    if (index == 0) phase.latency_s_per_byte = plan.copy_seconds_per_byte;
    return traffic_.phases_.add(std::move(phase));
  }

  // Takes the same phase of each class of an op's groups, and holds each to its share of the links that they have in
  // common. If a group could borrow the share of one that is late, the least lag would grow until they took turns, and
  // the result would rest on whether they had begun in an exact tie.
  void reserve_shares(std::span<const std::size_t> places, FoldedPhaseId first_new, std::vector<FoldedPhaseId>& ids) {
    auto& phases = traffic_.phases_;
    for (const std::size_t place : places) {
      const FoldedPhase::Part& part = phases[ids[place]].on_links;
      for (const auto& [id, load] : part.demands) seconds_[id] += load * part.seconds_per_byte;
    }
    for (const std::size_t place : places) {
      FoldedPhaseId& id = ids[place];
      const std::optional<double> rate = most_rate(phases[id].on_links);
      if (rate == phases[id].most_rate) continue;
      if (id < first_new) id = phases.add(FoldedPhase(phases[id]));
      phases[id].most_rate = rate;
    }
    for (const std::size_t place : places) {
      for (const Demand& demand : phases[ids[place]].on_links.demands) seconds_[demand.resource] = 0;
    }
  }

  std::optional<double> most_rate(const FoldedPhase::Part& part) const {
    double alone = 0;
    double together = 0;
    for (const auto& [id, load] : part.demands) {
      const LinkClassId link(id - folding_.resource(LinkClassId(0)));
      const double efficiency = pod_.efficiency(pod_.fabric.link(folding_.links.built_representative(link)));
      alone = std::max(alone, load / efficiency);
      together = std::max(together, seconds_[id] / part.seconds_per_byte / efficiency);
    }
    return together > alone * (1 + FairShare::kExact) ? std::optional(1 / together) : std::nullopt;
  }

  const Pod& pod_;
  const Communicators& communicators_;
  const Folding& folding_;
  FoldedTraffic& traffic_;
  PhaseFolder folder_;
  std::vector<PhaseFolder::Use> uses_;
  std::vector<double> seconds_;  // That the groups of one op keep each link busy, for each byte.
};

FoldedTraffic::FoldedTraffic(const Pod& pod, const Communicators& communicators, const TrafficPlanner& planner,
                             const Classes& communicator_classes, const Classes& program_classes,
                             const Folding& folding) {
  Builder builder(pod, communicators, folding, *this);
  const auto class_of = [&](const TrafficPlan::Entry& entry) {
    return CommunicatorClassId(communicator_classes.of[entry.communicator]);
  };
  int phase_count = 0;
  for (const TrafficPlan& plan : planner.plans()) {
    std::vector<PhaseList>& lists = lists_.emplace_back();
    if (!plan.used) continue;
    std::vector<TrafficPlan::Entry> entries = plan.entries;
    std::ranges::stable_sort(entries, {}, class_of);
    std::vector<ClassOfEntries> classes;
    for (std::span<const TrafficPlan::Entry> left = entries; !left.empty();) {
      const TrafficPlan::Entry& first = left.front();
      const auto end =
          std::ranges::find_if(left, [&](const auto& entry) { return class_of(entry) != class_of(first); });
      ClassOfEntries& own = classes.emplace_back(std::span(left.begin(), end));
      for (const DeviceId member : communicators.all()[first.communicator].members)
        own.programs += mix(0, program_classes.of[member]);
      lists.push_back({class_of(first), phase_count, first.phase_count, first.algorithm});
      phase_count += first.phase_count;
      left = {end, left.end()};
    }
    ids_.resize(plan.places.size());
    for (RouteSetId routes; routes < ids_.end_id(); ++routes) builder.add(plan, classes, lists, routes);
  }
}

const FoldedTraffic::PhaseList& FoldedTraffic::phase_list(TrafficPlanId plan, CommunicatorClassId communicator) const {
  const std::vector<PhaseList>& lists = lists_[plan];
  if (communicator < std::ssize(lists) && lists[communicator].communicator == communicator) return lists[communicator];
  return *std::partition_point(lists.begin(), lists.end(),
                               [&](const PhaseList& list) { return list.communicator < communicator; });
}

}  // namespace podsim
