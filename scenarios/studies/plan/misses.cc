#include "scenarios/studies/plan/misses.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr std::size_t kMostMissesOfAKind = 3;
constexpr double kMostMemoryOfANearMiss = 1.5;  // As a multiple of the capacity, if other choices fit.

using LimitSet = unsigned;                                             // A bit for each kind of violation.
using MissesByLimits = std::map<LimitSet, std::vector<const Trial*>>;  // The nearest first.

constexpr LimitSet kNoRoom = 1U << Violation::kMemory | 1U << Violation::kHostMemory;

LimitSet limits_violated(const Trial& trial) {
  LimitSet limits = 0;
  for (const Violation& violation : trial.violations) limits |= 1U << violation.kind;
  return limits;
}

// How far the limits must move. `marginal: true` admits all marginal choices at once, so it adds no distance.
double distance_of(const Trial* trial) {
  double product = 1;
  for (const Violation& violation : trial->violations)
    product *= violation.kind == Violation::kMarginal ? 1 : violation.ratio;
  return product;
}

// A lower bound can look nearer than the choice that truly is, so bounds go last unless they are trusted.
void keep_nearest(std::vector<const Trial*>& trials, bool trusts_bounds) {
  std::ranges::sort(trials, {}, [&](const Trial* trial) {
    return std::tuple(trial->is_bound && !trusts_bounds, distance_of(trial), trial->score, trial->choice);
  });
  std::vector<const Trial*> kept;
  for (const Trial* trial : trials) {
    const auto says_as_much = [&](const Trial* other) {
      return other->choice.without_layout() == trial->choice.without_layout() ||
             other->violations.front().why == trial->violations.front().why || distance_of(other) > distance_of(trial);
    };
    if (kept.size() < kMostMissesOfAKind && std::ranges::none_of(kept, says_as_much)) kept.push_back(trial);
  }
  trials = std::move(kept);
}

// If a choice qualifies, only the misses that would beat it are kept.
MissesByLimits nearest_misses(const Ranking& ranking) {
  const Trial* best = ranking.best();
  MissesByLimits misses;
  for (const Trial& trial : ranking.trials()) {
    const LimitSet limits = limits_violated(trial);
    const bool is_far = (limits & kNoRoom) != 0 && trial.violations.front().ratio > kMostMemoryOfANearMiss;
    if (limits != 0 && (best == nullptr || (trial.score < best->score && !is_far))) misses[limits].push_back(&trial);
  }
  for (auto& [limits, trials] : misses) keep_nearest(trials, best != nullptr);
  return misses;
}

// The minimal sets of violated limits. Memory cannot be raised, so it counts only if no choice fits.
std::vector<LimitSet> limits_to_relax(const MissesByLimits& misses) {
  const bool some_fit = std::ranges::any_of(misses, [](const auto& one) { return (one.first & kNoRoom) == 0; });
  std::vector<LimitSet> least;
  for (const auto& [limits, trials] : misses) {
    const auto is_part = [all = limits](LimitSet other) { return (other & all) == other; };
    if (!(some_fit && (limits & kNoRoom) != 0) && std::ranges::none_of(least, is_part)) least.push_back(limits);
  }
  return least;
}

std::string all_of_its(const Trial& trial, std::string Violation::*part) {
  std::vector<std::string> parts;
  parts.reserve(trial.violations.size());
  for (const Violation& violation : trial.violations) parts.push_back(violation.*part);
  return join(parts, ", and ");
}

void fill_miss(PlanReport::Miss& miss, std::string choices, std::string why) {
  miss.set_choices(std::move(choices));
  miss.set_why(std::move(why));
}

// The next size up from a system, if nothing can run on it, as where the batch does not divide.
const Refusal* refusal_above(const SystemName& name, std::span<const Refusal> refusals) {
  const Refusal* next = nullptr;
  for (const Refusal& refusal : refusals) {
    const SystemName& other = refusal.system;
    if (other.chip == name.chip && other.variant == name.variant && other.chips > name.chips &&
        (next == nullptr || other.chips < next->system.chips))
      next = &refusal;
  }
  return next;
}

}  // namespace

void add_misses(const Ranking& ranking, const SearchSpace& space, std::span<const Refusal> refusals,
                PlanReport& report) {
  const auto add_trial = [&](const Trial* trial) {
    fill_miss(*report.add_near_misses(), space.meaning(trial->choice).text(), all_of_its(*trial, &Violation::why));
  };
  const auto add_refusal = [&](const Refusal& refusal) {
    fill_miss(*report.add_near_misses(), refusal.system.text(), std::string("cannot run: ") + refusal.error.what());
  };
  const MissesByLimits misses = nearest_misses(ranking);
  const std::vector<LimitSet> least = limits_to_relax(misses);
  const bool advises = ranking.best() == nullptr && !report.has_stopped();

  const Refusal* larger = nullptr;
  for (const LimitSet limits : advises ? least : std::vector<LimitSet>()) {
    const Trial* nearest = misses.at(limits).front();
    const bool wants_chips = (limits & (1U << Violation::kBudget | 1U << Violation::kNoPrice)) == 0;
    const Refusal* above = wants_chips ? refusal_above(space.system_of(nearest->choice).name, refusals) : nullptr;
    const char* more_chips = (limits & kNoRoom) == 0 || above != nullptr      ? ""
                             : space.system_of(nearest->choice).chooses_shape ? "allow more chips, or "
                                                                              : "give a larger slice, or ";
    fill_miss(*report.add_advice(), space.meaning(nearest->choice).text(),
              more_chips + all_of_its(*nearest, &Violation::remedy));
    add_trial(nearest);
    if (larger == nullptr) larger = above;
  }
  if (larger != nullptr) {
    fill_miss(*report.add_advice(), larger->system.text(),
              fmt::format("let it run on more chips, where {}; {}", larger->error.what(), larger->error.hint()));
    add_refusal(*larger);
  }
  for (const auto& [limits, trials] : misses) {
    const bool is_least = std::ranges::count(least, limits) > 0;
    if (is_least || std::has_single_bit(limits))
      std::for_each(trials.begin() + (advises && is_least ? 1 : 0), trials.end(), add_trial);
  }

  // A batch or a precision that was asked for is not left out in silence.
  std::set<std::string> told = {""};
  for (const Trial& trial : ranking.trials()) told.insert(space.system_of(trial.choice).name.variant);
  for (const Refusal& refusal : refusals) {
    if (told.insert(refusal.system.variant).second) add_refusal(refusal);
  }
}

}  // namespace podsim
