#include "scenarios/studies/plan/ranking.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "analysis/summary/ranges.h"
#include "analysis/summary/stored_notices.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/chips/data_type.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

constexpr double kAsGood = 1.01;  // Up to this ratio of scores, another layout does as well.

// The part of its time in which a candidate loses most to the best.
std::string largest_loss(const Summary& own, const Summary& best) {
  std::pair<double, std::string_view> largest;
  for (const TimeCategoryStyle& category : kTimeCategoryStyles) {
    const double loss = seconds_in(own.breakdown(), category) - seconds_in(best.breakdown(), category);
    largest = std::max(largest, {loss, category.key});
  }
  return largest.first > 0 ? fmt::format(", with {} more in {}", format_seconds(largest.first), largest.second) : "";
}

// Steps of unequal batches cannot be compared part by part.
std::string cause_of_loss(const Summary& own, const Summary& best, double excess, bool is_same_batch) {
  if (own.has_whole_run() && best.whole_run().goodput() / own.whole_run().goodput() - 1 > excess / 2)
    return ", with a goodput of " + format_percent(own.whole_run().goodput());
  return is_same_batch ? largest_loss(own, best) : "";
}

bool dominates(const Trial* a, const Trial* b) { return a->seconds <= b->seconds && a->usd <= b->usd; }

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

void add_headroom(const ScenarioDraft& draft, const Watch& watch, PlanReport::Candidate& candidate) {
  try {
    *candidate.mutable_summary() = Simulation(draft).run(false, watch).summary;
  } catch (const PastDeadline&) {
    return;
  }
  const ServingSummary& served = candidate.summary().serving();
  const ServingWorkload& asked = draft.values().workload().serving();
  const double opened = served.has_conversations() ? served.conversations() : served.requests();
  const double rate = asked.has_requests_per_s() ? asked.requests_per_s() : opened / candidate.summary().time_s();
  candidate.set_headroom(served.max_requests_per_s() / rate - 1);
}

// Among the servers that tie with the first, that with the most headroom wins.
void break_ties(PlanReport& report, int ties) {
  auto& candidates = *report.mutable_candidates();
  if (ties < 2 ||
      !std::all_of(candidates.begin(), candidates.begin() + ties, std::mem_fn(&PlanReport::Candidate::has_headroom)))
    return;
  std::stable_sort(candidates.begin(), candidates.begin() + ties,
                   [](const auto& a, const auto& b) { return a.headroom() > b.headroom(); });
  candidates[0].clear_why();
  candidates[0].clear_too_close_to_call();
  for (int i = 1; i < ties; ++i) {
    candidates[i].set_why(candidates[i].headroom() < candidates[0].headroom() ? "a tie, with less headroom" : "a tie");
    candidates[i].clear_too_close_to_call();
  }
}

// An unmeasured feature is only a note for one run, but it may have decided the ranking, so it becomes a warning.
void warn_of_unmeasured(Summary& winner) {
  Notices notices;
  const Notices told = notices_of(winner);
  for (Notices::Notice notice : told.all()) {
    if (notice.code == kUnmeasuredServer) notice.level = Notices::Level::kWarning;
    notices.add(std::move(notice));
  }
  winner.clear_notices();
  winner.clear_warnings();
  store_notices(notices, winner);
}

}  // namespace

Trial Ranking::judged(const Choice& choice, Summary summary, bool is_bound) const {
  const PlannedSystem& system = space_.system_of(choice);
  const PlanRequest::Goal goal = request_.minimize();
  const bool is_whole = summary.has_total_time_s();
  const double seconds = system.weight * (is_whole ? summary.total_time_s() : system.steps * summary.time_s());
  const double usd = system.weight * (is_whole ? summary.total_cost_usd() : system.steps * summary.cost_usd());
  const double joules = system.weight * (is_whole ? summary.total_energy_j() : system.steps * summary.energy_j());
  const double score = goal == PlanRequest::COST ? usd : goal == PlanRequest::ENERGY ? joules : seconds;
  std::vector<Violation> violations = violations_of(summary, is_bound, request_, system.draft.values().workload());
  if (!system.usd_per_second && (goal == PlanRequest::COST || request_.has_max_cost()))
    violations = {{Violation::kNoPrice, HUGE_VAL, "has no known price; give system.override.price",
                   "give system.override.price"}};
  return {choice, std::move(summary), is_bound, seconds, usd, score, std::move(violations)};
}

void Ranking::add(Trial judged) {
  const Trial* trial = &trials_.emplace_back(std::move(judged));
  if (!trial->qualifies()) return;
  by_mesh_.add(trial);
  by_settings_.add(trial);

  const auto beats_it = [&](const Trial* other) { return dominates(other, trial); };
  if (!space_.system_of(trial->choice).usd_per_second || trial->summary.serving().has_meets_target() ||
      std::ranges::any_of(frontier_, beats_it))
    return;
  std::erase_if(frontier_, [&](const Trial* other) { return dominates(trial, other); });
  frontier_.insert(std::ranges::upper_bound(frontier_, trial->seconds, {}, &Trial::seconds), trial);
}

double Ranking::seconds_to_beat(const Trial& bound) const {
  const PlannedSystem& system = space_.system_of(bound.choice);
  const double usd_per_second = system.usd_per_second.value_or(0);
  const double score_per_second = request_.minimize() == PlanRequest::COST ? usd_per_second
                                  : request_.minimize() == PlanRequest::ENERGY
                                      ? system.pod->fabric.chips() * system.pod->device.chip().power_idle()
                                      : 1;
  if (score_per_second == 0) return HUGE_VAL;
  const double score =
      std::max(by_mesh_.score_to_beat(bound.choice), by_mesh_.is_full() ? 0 : by_settings_.score_to_beat(bound.choice));
  double dominated = frontier_.empty() || usd_per_second == 0 ? 0 : HUGE_VAL;
  for (const Trial* other : frontier_) {
    if (usd_per_second > 0) dominated = std::min(dominated, std::max(other->seconds, other->usd / usd_per_second));
  }
  return std::max(dominated, kAsGood * score / score_per_second) / (system.steps * system.weight);
}

std::vector<const Trial*> Ranking::rows() const {
  std::vector<const Trial*> rows = by_mesh_.rows();
  for (const Trial* trial : by_settings_.rows()) {
    if (std::ssize(rows) < request_.top() && std::ranges::count(rows, trial) == 0) rows.push_back(trial);
  }
  std::ranges::sort(rows, Leaderboard::goes_before);
  return rows;
}

PlanReport::Candidate Ranking::candidate(const Trial& trial, const Watch* headroom) const {
  const ChoiceMeaning meaning = space_.meaning(trial.choice);
  const PlannedSystem& system = space_.system_of(trial.choice);
  PlanReport::Candidate candidate;
  *candidate.mutable_summary() = trial.summary;
  const ServingWorkload& asked = system.draft.values().workload().serving();
  if (asked.target().has_percentile()) candidate.set_percentile(asked.target().percentile());
  if (headroom != nullptr && trial.summary.serving().has_meets_target())
    add_headroom(meaning.draft(), *headroom, candidate);
  candidate.set_choices(meaning.text());
  if (request_.batches_size() > 1 || system.weight != 1) candidate.set_batch(system.batch.value_or(0));
  if (request_.precisions_size() > 1) candidate.set_precision(name_of(system.work.choice().precision()));
  std::set<Choice> as_good;
  for (const Trial& other : trials_) {
    if (&other != &trial && other.qualifies() && other.score <= kAsGood * trial.score &&
        other.choice.without_layout() == trial.choice.without_layout())
      as_good.insert(other.choice);
  }
  for (const Choice& other : as_good) candidate.add_also_on(space_.meaning(other).layout_text());
  if (&trial != best()) {
    const bool is_same_batch = system.batch == space_.system_of(best()->choice).batch;
    const double excess = best()->score > 0 ? trial.score / best()->score - 1 : 0;
    candidate.set_why(excess < 1e-9
                          ? "a tie"
                          : fmt::format("{} more {}{}", format_percent(excess),
                                        lower_case(PlanRequest::Goal_Name(request_.minimize())),
                                        cause_of_loss(trial.summary, best()->summary, excess, is_same_batch)));
    candidate.set_too_close_to_call(is_too_close_to_call(1 + excess, trial.summary, best()->summary));
  }
  candidate.set_scenario(trial.scenario);
  return candidate;
}

PlanReport Ranking::report(const Watch* headroom, int threads) const {
  PlanReport report;
  const std::vector<const Trial*> ranked = rows();
  for (std::size_t i = 0; i < ranked.size(); ++i) report.add_candidates();
  parallel_for(report.candidates_size(), threads,
               [&](int i) { *report.mutable_candidates(i) = candidate(*ranked[i], headroom); });
  const auto ties_with_first = [&](const Trial* trial) { return trial->score <= kAsGood * ranked.front()->score; };
  break_ties(report, static_cast<int>(std::ranges::count_if(ranked, ties_with_first)));
  put_lasting_first(report);
  if (!ranked.empty()) warn_of_unmeasured(*report.mutable_candidates(0)->mutable_summary());
  for (const Trial* trial : frontier_) *report.add_frontier() = candidate(*trial, nullptr);
  report.set_marginal(static_cast<int>(std::ranges::count_if(trials_, [](const Trial& trial) {
    return trial.violations.size() == 1 && trial.violations.front().kind == Violation::kMarginal;
  })));
  return report;
}

}  // namespace podsim
