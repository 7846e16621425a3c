#include "scenarios/studies/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/summary/ranges.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/search_space.h"

namespace podsim {
namespace {

constexpr std::size_t kRound = 32;  // Choices simulated together. It is fixed, so that threads change no result.
constexpr std::size_t kMostMisses = 5;
constexpr double kRounding = 1 - 1e-7;  // Simulated times are rounded to picoseconds, op by op.

// Why a choice is not feasible.
enum Violation : std::uint8_t { kOutOfMemory, kTooSlow, kOverBudget, kMissesTarget, kNoPrice };

struct Result {
  const Choice* choice;
  Summary summary;
};

// The part of its time in which a candidate loses most to the best.
std::string largest_loss(const Summary& own, const Summary& best) {
  std::pair<double, std::string_view> largest;
  for (const TimeCategoryStyle& category : kTimeCategoryStyles) {
    const double loss = seconds_in(own.breakdown(), category) - seconds_in(best.breakdown(), category);
    largest = std::max(largest, {loss, category.key});
  }
  return largest.first > 0 ? fmt::format(", with {} more in {}", format_seconds(largest.first), largest.second) : "";
}

class Search {
 public:
  Search(const ScenarioDraft& base, const PlanRequest& request, int threads)
      : base_(base), request_(request), threads_(threads), space_(list_choices(base, request, threads)) {
    std::stable_sort(space_.choices.begin(), space_.choices.end(),
                     [&](const Choice& a, const Choice& b) { return least_score(a) < least_score(b); });
  }

  PlanReport run(const Progress& progress) {
    std::vector<const Choice*> round;
    for (std::size_t i = 0; i < space_.choices.size(); ++i) {
      if (is_worth_running(space_.choices[i])) round.push_back(&space_.choices[i]);
      if (round.size() < kRound && i + 1 < space_.choices.size()) continue;
      simulate(round);
      round.clear();
      if (progress) progress(static_cast<double>(i + 1) / static_cast<double>(space_.choices.size()));
    }
    if (best_.empty() && misses_.empty() && space_.first_refusal) throw InputError(*space_.first_refusal);
    return report();
  }

 private:
  double least_score_per_second(const Choice& choice) const {
    const auto goal = request_.minimize();
    return goal == PlanRequest::COST ? choice.usd_per_second : goal == PlanRequest::ENERGY ? choice.least_watts : 1;
  }

  double least_score(const Choice& choice) const {
    return kRounding * choice.least_seconds * least_score_per_second(choice);
  }

  // Past this time, the choice would be neither ranked nor on the frontier.
  double deadline(const Choice& choice) const {
    if (request_.exhaustive() || std::ssize(best_) < request_.top() || least_score_per_second(choice) == 0)
      return HUGE_VAL;
    double dominated = HUGE_VAL;
    for (const Result& other : frontier_) {
      const double dollars = other.summary.cost_usd();
      dominated =
          std::min(dominated, std::max(other.summary.time_s(), dollars > 0 ? dollars / choice.usd_per_second : 0));
    }
    return std::max(dominated, score(best_.back().summary) / least_score_per_second(choice)) / kRounding;
  }

  double score(const Summary& summary) const {
    return request_.minimize() == PlanRequest::COST     ? summary.cost_usd()
           : request_.minimize() == PlanRequest::ENERGY ? summary.energy_j()
                                                        : summary.time_s();
  }

  bool is_dominated(double seconds, double dollars) const {
    return std::any_of(frontier_.begin(), frontier_.end(), [&](const Result& other) {
      return other.summary.time_s() <= seconds && other.summary.cost_usd() <= dollars;
    });
  }

  // Keeps the nearest misses for each kind of violation.
  void note_miss(const Choice& choice, Violation violation, double excess, double least, std::string why) {
    if (!best_.empty() && least >= score(best_.front().summary)) return;
    auto& misses = misses_[violation];
    misses.try_emplace(excess, Miss{&choice, least, std::move(why)});
    if (misses.size() > kMostMisses) misses.erase(std::prev(misses.end()));
  }

  bool is_worth_running(const Choice& choice) {
    if (!choice.has_price && (request_.minimize() == PlanRequest::COST || request_.has_max_cost())) {
      note_miss(choice, kNoPrice, choice.least_watts, 0, "has no known price; give system.override.price");
      return false;
    }
    if (request_.exhaustive()) return true;
    const double seconds = kRounding * choice.least_seconds;
    if (choice.hbm_shortfall > 0) {
      note_miss(choice, kOutOfMemory, choice.hbm_shortfall, least_score(choice),
                fmt::format("needs at least {} more HBM", format_bytes(choice.hbm_shortfall)));
    } else if (request_.has_max_time() && seconds > request_.max_time()) {
      note_miss(choice, kTooSlow, seconds, least_score(choice),
                fmt::format("takes at least {}, over max_time", format_seconds(seconds)));
    } else if (const double dollars = seconds * choice.least_steps * choice.usd_per_second;
               request_.has_max_cost() && dollars > request_.max_cost()) {
      note_miss(choice, kOverBudget, dollars, least_score(choice),
                fmt::format("costs at least {}, over max_cost", format_usd(dollars)));
    } else {
      return std::ssize(best_) < request_.top() || least_score(choice) < score(best_.back().summary) ||
             !is_dominated(seconds, seconds * choice.usd_per_second);
    }
    return false;
  }

  void simulate(const std::vector<const Choice*>& round) {
    std::vector<std::optional<Summary>> summaries(round.size());
    std::vector<std::optional<InputError>> refusals(round.size());
    parallel_for(static_cast<int>(round.size()), threads_, [&](int i) {
      try {
        summaries[i] = Simulation(round[i]->configuration.applied_to(base_))
                           .run(false, {.deadline_s = deadline(*round[i]), .finds_highest_rate = false})
                           .summary;
      } catch (const PastDeadline&) {
        return;
      } catch (const InputError& error) {
        refusals[i] = error;
      } catch (const StuckError& error) {
        refusals[i] = InputError("system", error.what(), "check its faults");
      }
    });
    simulated_ += static_cast<int>(round.size());
    for (std::size_t i = 0; i < round.size(); ++i) {
      if (summaries[i]) judge({round[i], *summaries[i]});
      if (!space_.first_refusal) space_.first_refusal = refusals[i];
    }
  }

  void judge(const Result& result) {
    const Summary& summary = result.summary;
    const auto shortfall = static_cast<double>(summary.hbm_peak_bytes() - summary.hbm_capacity_bytes());
    if (!summary.fits())
      return note_miss(*result.choice, kOutOfMemory, shortfall, score(summary),
                       fmt::format("needs {} more HBM", format_bytes(shortfall)));
    if (request_.has_max_time() && summary.time_s() > request_.max_time()) {
      return note_miss(*result.choice, kTooSlow, summary.time_s(), score(summary),
                       fmt::format("takes {}, over max_time", format_seconds(summary.time_s())));
    }
    if (request_.has_max_cost() && budget_use(summary) > request_.max_cost()) {
      return note_miss(*result.choice, kOverBudget, budget_use(summary), score(summary),
                       fmt::format("costs {}, over max_cost", format_usd(budget_use(summary))));
    }
    if (summary.serving().has_meets_target() && !summary.serving().meets_target()) {
      return note_miss(*result.choice, kMissesTarget, summary.serving().first_token().p99_s(), score(summary),
                       "misses its latency target");
    }
    best_.insert(std::partition_point(best_.begin(), best_.end(),
                                      [&](const Result& other) { return score(other.summary) <= score(summary); }),
                 result);
    if (std::ssize(best_) > request_.top()) best_.pop_back();
    if (!result.choice->has_price || is_dominated(summary.time_s(), summary.cost_usd())) return;
    std::erase_if(frontier_, [&](const Result& other) {
      return other.summary.time_s() >= summary.time_s() && other.summary.cost_usd() >= summary.cost_usd();
    });
    frontier_.insert(
        std::partition_point(frontier_.begin(), frontier_.end(),
                             [&](const Result& other) { return other.summary.time_s() < summary.time_s(); }),
        result);
  }

  PlanReport::Candidate candidate(const Result& result) const {
    const Summary& best = best_.front().summary;
    PlanReport::Candidate candidate;
    *candidate.mutable_summary() = result.summary;
    if (result.summary.serving().has_meets_target())  // The search left out its highest rate.
      *candidate.mutable_summary() = Simulation(result.choice->configuration.applied_to(base_)).run(false).summary;
    candidate.set_choices(result.choice->configuration.text());
    if (result.choice != best_.front().choice) {
      const double excess = score(best) > 0 ? score(result.summary) / score(best) - 1 : 0;
      candidate.set_why(excess < 1e-9 ? "a tie"
                                      : fmt::format("{} more {}{}", format_percent(excess),
                                                    lower_case(PlanRequest::Goal_Name(request_.minimize())),
                                                    largest_loss(result.summary, best)));
      candidate.set_too_close_to_call(is_too_close_to_call(1 + excess, result.summary, best));
    }
    candidate.set_scenario(
        ResolvedScenario(result.choice->configuration.applied_to(base_)).yaml(ResolvedScenario::Paths::kAbsolute));
    return candidate;
  }

  PlanReport report() const {
    PlanReport report;
    for (const Result& result : best_) *report.add_candidates() = candidate(result);
    for (const Result& result : frontier_) *report.add_frontier() = candidate(result);
    for (const auto& [violation, misses] : misses_) {
      for (const auto& [excess, miss] : misses) {
        if (!best_.empty() && miss.least_score >= score(best_.front().summary)) continue;
        report.add_near_misses()->set_choices(miss.choice->configuration.text());
        report.mutable_near_misses()->rbegin()->set_why(miss.why);
      }
    }
    report.set_considered(static_cast<int>(space_.choices.size()));
    report.set_simulated(simulated_);
    return report;
  }

  struct Miss {
    const Choice* choice;
    double least_score;
    std::string why;
  };

  const ScenarioDraft& base_;
  const PlanRequest& request_;
  int threads_;
  SearchSpace space_;
  std::vector<Result> best_;
  std::vector<Result> frontier_;
  std::map<Violation, std::map<double, Miss>> misses_;
  int simulated_ = 0;
};

}  // namespace

double budget_use(const Summary& summary) {
  return summary.has_total_cost_usd() ? summary.total_cost_usd() : summary.cost_usd();
}

PlanReport plan(ScenarioFile file, int threads, const Progress& progress) {
  const Document document = file.document();
  PlanRequest request;
  if (const Document* given = document.find("plan")) read_message(*given, request);
  file.set("plan", {});
  file.set("sweep", {});
  ScenarioDraft base = ScenarioDraft::partial(file);
  base.share_inputs();
  return placed_in(document, [&] { return Search(base, request, threads).run(progress); });
}

}  // namespace podsim
