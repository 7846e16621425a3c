#include "scenarios/studies/plan/ranking.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/summary/ranges.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

constexpr int kMostMissesOfAKind = 3;

// The part of its time in which a candidate loses most to the best.
std::string largest_loss(const Summary& own, const Summary& best) {
  std::pair<double, std::string_view> largest;
  for (const TimeCategoryStyle& category : kTimeCategoryStyles) {
    const double loss = seconds_in(own.breakdown(), category) - seconds_in(best.breakdown(), category);
    largest = std::max(largest, {loss, category.key});
  }
  return largest.first > 0 ? fmt::format(", with {} more in {}", format_seconds(largest.first), largest.second) : "";
}

bool dominates(const Trial* a, const Trial* b) {
  return a->summary.time_s() <= b->summary.time_s() && a->summary.cost_usd() <= b->summary.cost_usd();
}

// A short trace can meet a target that steady traffic at its rate would miss.
void put_lasting_first(PlanReport& report) {
  const auto lasts = [](const PlanReport::Candidate& one) { return one.headroom() >= 0; };
  auto& candidates = *report.mutable_candidates();
  if (std::ranges::all_of(candidates, lasts)) return;
  const bool leader_lasts = lasts(candidates[0]);
  std::stable_partition(candidates.begin(), candidates.end(), lasts);
  for (PlanReport::Candidate& one : candidates) {
    if (lasts(one) && leader_lasts) continue;
    one.clear_too_close_to_call();
    one.clear_why();
    if (!lasts(one)) one.set_why("steady traffic would miss the target; give more `requests`");
  }
}

}  // namespace

double Trial::excess() const {
  double product = 1;
  for (const Violation& violation : violations) product *= violation.ratio;
  return product;
}

bool Trial::lacks_memory() const { return !violations.empty() && violations.front().kind <= Violation::kMarginal; }

Trial Ranking::judged(const Choice& choice, Summary summary, bool is_bound) const {
  const PlannedSystem& system = space_.system_of(choice);
  const PlanRequest::Goal goal = request_.minimize();
  const double score = goal == PlanRequest::COST     ? summary.cost_usd()
                       : goal == PlanRequest::ENERGY ? summary.energy_j()
                                                     : summary.time_s();
  std::vector<Violation> violations = violations_of(summary, is_bound, request_, system.draft.values().workload());
  if (!system.usd_per_second && (goal == PlanRequest::COST || request_.has_max_cost()))
    violations = {{Violation::kNoPrice, HUGE_VAL, "has no known price; give system.override.price",
                   "give system.override.price"}};
  return {choice, std::move(summary), is_bound, score, std::move(violations)};
}

void Ranking::add(Trial judged) {
  const Trial* trial = &trials_.emplace_back(std::move(judged));
  if (trial->is_bound || !trial->violations.empty()) return;
  // Of equals, the simpler choice goes first.
  const auto place = [](const Trial* one) { return std::tie(one->score, one->choice); };
  best_.insert(std::ranges::upper_bound(best_, place(trial), {}, place), trial);
  if (std::ssize(best_) > request_.top()) best_.pop_back();

  const auto beats_it = [&](const Trial* other) { return dominates(other, trial); };
  if (!space_.system_of(trial->choice).usd_per_second || trial->summary.serving().has_meets_target() ||
      std::ranges::any_of(frontier_, beats_it))
    return;
  std::erase_if(frontier_, [&](const Trial* other) { return dominates(trial, other); });
  const auto seconds = [](const Trial* one) { return one->summary.time_s(); };
  frontier_.insert(std::ranges::upper_bound(frontier_, seconds(trial), {}, seconds), trial);
}

double Ranking::seconds_to_beat(const Trial& bound) const {
  const PlannedSystem& system = space_.system_of(bound.choice);
  const double usd_per_second = system.usd_per_second.value_or(0);
  const double score_per_second = request_.minimize() == PlanRequest::COST ? usd_per_second
                                  : request_.minimize() == PlanRequest::ENERGY
                                      ? system.pod->fabric.chips() * system.pod->device.chip().power_idle()
                                      : 1;
  if (std::ssize(best_) < request_.top() || score_per_second == 0) return HUGE_VAL;
  double dominated = frontier_.empty() || usd_per_second == 0 ? 0 : HUGE_VAL;
  for (const Trial* other : frontier_) {
    if (usd_per_second > 0)
      dominated = std::min(dominated, std::max(other->summary.time_s(), other->summary.cost_usd() / usd_per_second));
  }
  return std::max(dominated, best_.back()->score / score_per_second);
}

PlanReport::Candidate Ranking::candidate(const Trial& trial, bool finds_headroom) const {
  const ChoiceMeaning meaning = space_.meaning(trial.choice);
  PlanReport::Candidate candidate;
  *candidate.mutable_summary() = trial.summary;
  if (finds_headroom && trial.summary.serving().has_meets_target()) {
    const ServingSummary& served =
        (*candidate.mutable_summary() = Simulation(meaning.draft()).run(false).summary).serving();
    const ServingWorkload& asked = space_.system_of(trial.choice).draft.values().workload().serving();
    const double rate = asked.has_requests_per_s() ? asked.requests_per_s() : served.requests_per_s();
    candidate.set_headroom(served.max_requests_per_s() / rate - 1);
  }
  candidate.set_choices(meaning.text());
  if (&trial != best()) {
    const double excess = best()->score > 0 ? trial.score / best()->score - 1 : 0;
    candidate.set_why(excess < 1e-9 ? "a tie"
                                    : fmt::format("{} more {}{}", format_percent(excess),
                                                  lower_case(PlanRequest::Goal_Name(request_.minimize())),
                                                  largest_loss(trial.summary, best()->summary)));
    candidate.set_too_close_to_call(is_too_close_to_call(1 + excess, trial.summary, best()->summary));
  }
  candidate.set_scenario(ResolvedScenario(meaning.draft()).yaml(ResolvedScenario::Paths::kAbsolute));
  return candidate;
}

// Those that would beat the best, and come nearest to each limit; of the marginal ones, the best.
void Ranking::add_misses(PlanReport& report) const {
  std::map<Violation::Kind, std::map<double, const Trial*>> misses;
  for (const Trial& trial : trials_) {
    if (trial.violations.empty() || (best() != nullptr && trial.score >= best()->score)) continue;
    const Violation& first = trial.violations.front();
    misses[first.kind].try_emplace(first.kind == Violation::kMarginal ? trial.score : first.ratio, &trial);
  }
  for (const auto& [kind, by_ratio] : misses) {
    int left = kMostMissesOfAKind;
    for (const auto& [ratio, trial] : by_ratio) {
      if (left-- == 0) break;
      PlanReport::Miss& miss = *report.add_near_misses();
      miss.set_choices(space_.meaning(trial->choice).text());
      miss.set_why(trial->violations.front().why);
    }
  }
}

// For each set of limits, the least change that lets something qualify, unless a part of that set would do.
void Ranking::add_advice(PlanReport& report) const {
  std::map<unsigned, const Trial*> nearest;  // By a bit for each kind of violation.
  const auto distance = [](const Trial* trial) { return std::pair(trial->is_bound, trial->excess()); };
  for (const Trial& trial : trials_) {
    unsigned kinds = 0;
    for (const Violation& violation : trial.violations) kinds |= 1U << violation.kind;
    const Trial*& known = nearest.try_emplace(kinds, &trial).first->second;
    if (distance(&trial) < distance(known)) known = &trial;
  }
  nearest.erase(0);
  constexpr unsigned kNoRoom = 1U << Violation::kMemory;
  if (std::ranges::any_of(nearest, [](const auto& one) { return (one.first & kNoRoom) == 0; }))
    std::erase_if(nearest, [](const auto& one) { return (one.first & kNoRoom) != 0; });
  for (const auto& [kinds, trial] : nearest) {
    const auto is_part = [kinds = kinds](const auto& other) {
      return other.first != kinds && (other.first & kinds) == other.first;
    };
    if (std::ranges::any_of(nearest, is_part)) continue;
    std::vector<std::string> remedies;
    remedies.reserve(trial->violations.size());
    for (const Violation& violation : trial->violations) remedies.push_back(violation.remedy);
    PlanReport::Miss& advice = *report.add_advice();
    advice.set_choices(space_.meaning(trial->choice).text());
    advice.set_why(join(remedies, ", and "));
  }
}

PlanReport Ranking::report(bool finds_headroom, int threads) const {
  PlanReport report;
  for (std::size_t i = 0; i < best_.size(); ++i) report.add_candidates();
  parallel_for(report.candidates_size(), threads,
               [&](int i) { *report.mutable_candidates(i) = candidate(*best_[i], finds_headroom); });
  put_lasting_first(report);
  for (const Trial* trial : frontier_) *report.add_frontier() = candidate(*trial, false);
  report.set_marginal(static_cast<int>(std::ranges::count_if(trials_, [](const Trial& trial) {
    return trial.violations.size() == 1 && trial.violations.front().kind == Violation::kMarginal;
  })));
  add_misses(report);
  if (best_.empty()) add_advice(report);
  return report;
}

}  // namespace podsim
