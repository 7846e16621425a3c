#include "scenarios/studies/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "engine/base/quantity.h"
#include "scenarios/run/simulation.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/ranking.h"

namespace podsim {
namespace {

constexpr std::size_t kRound = 8;  // Choices simulated together. It is fixed, so that threads change no result.
constexpr std::size_t kMostChoices = 2'000'000;
constexpr std::size_t kMostForExactSearch = 600;
constexpr std::size_t kMostForExactServing = 30;
constexpr double kRounding = 1 - 1e-7;  // Simulated times are rounded to picoseconds, op by op.

// A choice this much worse than the best may still have a neighbour that is better.
constexpr double kPromising = 1.15;
constexpr std::size_t kSystemsToRefine = 3;
constexpr std::size_t kChoicesToMakeLeaner = 3;

class Search {
 public:
  Search(const ScenarioDraft& base, const PlanRequest& request, const PlanControl& control)
      : request_(request),
        control_(control),
        space_(base, request, first_refusal_),
        ranking_(request, space_),
        serves_(base.values().workload().has_serving()) {}

  PlanReport run() {
    const auto all = space_.all(request_.exhaustive() ? kMostChoices
                                : serves_             ? kMostForExactServing
                                                      : kMostForExactSearch);
    if (request_.exhaustive() && !all) {
      throw InputError("plan", fmt::format("the search passes the limit of {} choices", format_count(kMostChoices)),
                       "narrow its chips and sizes, or leave out `exhaustive`");
    }
    if (!request_.exhaustive()) search_locally();
    if (all) try_choices(*all, 1);
    if (ranking_.trials().empty() && first_refusal_ && !must_stop()) throw InputError(*first_refusal_);

    const std::optional<std::string> stopped = was_cut_short_ ? reason_to_stop() : std::nullopt;
    PlanReport report = ranking_.report(control_.finds_headroom && !stopped, control_.threads);
    report.set_considered(static_cast<int>(seen_.size()));
    report.set_simulated(simulated_);
    report.set_is_exact(all && !stopped);
    if (stopped) report.set_stopped(*stopped);
    return report;
  }

 private:
  std::optional<std::string> reason_to_stop() const {
    if (control_.is_interrupted && control_.is_interrupted()) return "it was interrupted";
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began_;
    if (request_.has_time_limit() && spent.count() > request_.time_limit()) return "it reached its time_limit";
    return std::nullopt;
  }

  bool must_stop() { return was_cut_short_ = was_cut_short_ || reason_to_stop().has_value(); }

  void search_locally() {
    std::vector<Choice> next;
    for (int system = 0; system < space_.systems(); ++system)
      std::ranges::copy(space_.first_guesses(system), std::back_inserter(next));
    while (!next.empty() && !must_stop()) {
      try_choices(next, share_done_ + (1 - share_done_) / 4);
      next = leaner_choices();
      if (next.empty()) next = neighbours_of_leaders();
    }
  }

  // Of the trials on each system that would lead it but for memory, those that come nearest.
  std::vector<Choice> leaner_choices() {
    const std::map<int, const Trial*> leaders = leader_of_each_system();
    std::map<int, std::vector<const Trial*>> by_system;
    for (const Trial& trial : ranking_.trials()) {
      if (!trial.lacks_memory()) continue;
      const Trial& leader = *leaders.at(trial.choice[Choice::kSystem]);
      const double guess = trial.score * trial.excess();
      if (leader.lacks_memory() ||
          (!trial.is_bound && trial.score < leader.score && guess < 2 * leader.score && is_promising(trial)))
        by_system[trial.choice[Choice::kSystem]].push_back(&trial);
    }
    std::vector<Choice> choices;
    for (auto& [system, trials] : by_system) {
      const bool fits_yet = !leaders.at(system)->lacks_memory();
      std::ranges::stable_sort(trials, {},
                               [&](const Trial* trial) { return trial->excess() * (fits_yet ? trial->score : 1); });
      trials.resize(std::min(trials.size(), kChoicesToMakeLeaner));
      for (const Trial* trial : trials) add_unseen(space_.leaner(trial->choice), choices);
    }
    return choices;
  }

  static auto standing(const Trial* trial) {
    return std::tuple(trial->lacks_memory(), trial->is_bound, trial->excess(), trial->score);
  }

  std::map<int, const Trial*> leader_of_each_system() const {
    std::map<int, const Trial*> leaders;
    for (const Trial& trial : ranking_.trials()) {
      const Trial*& leader = leaders.try_emplace(trial.choice[Choice::kSystem], &trial).first->second;
      if (standing(&trial) < standing(leader)) leader = &trial;
    }
    return leaders;
  }

  bool is_promising(const Trial& trial) const {
    return ranking_.best() == nullptr || trial.score <= kPromising * ranking_.best()->score;
  }

  // The leaders of the most promising systems try their neighbours, and other systems try the best of all.
  std::vector<Choice> neighbours_of_leaders() {
    std::vector<const Trial*> leaders;
    for (const auto& [system, leader] : leader_of_each_system()) {
      const bool is_near_limits = leader->excess() < (serves_ ? 4 : 1.5) && !leader->is_bound;
      if (is_promising(*leader) && (is_near_limits || ranking_.best() == nullptr)) leaders.push_back(leader);
    }
    if (ranking_.best() == nullptr) {
      std::ranges::stable_sort(leaders, {}, standing);
    } else {
      std::ranges::stable_sort(leaders, {}, [&](const Trial* trial) {
        return std::pair(trial != ranking_.best(), trial->score * std::sqrt(trial->excess()));
      });
    }
    leaders.resize(std::min(leaders.size(), kSystemsToRefine));
    std::vector<Choice> choices;
    for (const Trial* leader : leaders) {
      add_unseen(space_.neighbours(leader->choice), choices);
      if (!choices.empty()) return choices;
      for (int system = 0; leader == leaders.front() && system < space_.systems(); ++system)
        add_unseen({space_.moved_to(system, leader->choice)}, choices);
      if (!choices.empty()) return choices;
    }
    return choices;
  }

  void add_unseen(const std::vector<Choice>& choices, std::vector<Choice>& list) const {
    std::ranges::copy_if(choices, std::back_inserter(list),
                         [&](const Choice& choice) { return !seen_.contains(choice); });
  }

  // As a summary, so that the same limits judge it.
  Trial bound_of(const Choice& choice) const {
    const PlannedSystem& system = space_.system_of(choice);
    const ChoiceBounds least = space_.bounds(choice);
    Summary summary;
    summary.set_time_s(kRounding * least.seconds);
    summary.set_cost_usd(summary.time_s() * system.usd_per_second.value_or(0));
    summary.set_energy_j(summary.time_s() * system.pod->fabric.chips() * system.pod->device.chip().power_idle());
    summary.set_total_time_s(least.steps * summary.time_s());
    summary.set_total_cost_usd(least.steps * summary.cost_usd());
    summary.set_hbm_peak_bytes(static_cast<std::int64_t>(std::min(least.hbm_bytes, 0x1p62)));
    summary.set_hbm_capacity_bytes(system.pod->device.hbm_capacity());
    return ranking_.judged(choice, std::move(summary), true);
  }

  // Until something qualifies, a choice that only breaks a limit is simulated, since advice needs its true figures.
  bool is_ruled_out(const Trial& bound) const {
    if (!bound.violations.empty() && bound.violations.front().kind == Violation::kNoPrice) return true;
    if (request_.exhaustive()) return false;
    return bound.lacks_memory() || (ranking_.best() != nullptr && !bound.violations.empty()) ||
           bound.summary.time_s() >= ranking_.seconds_to_beat(bound);
  }

  // Returns what `work` makes of each index. It leaves out those that are refused, stuck or given up.
  template <typename Work>
  std::vector<Trial> each_that_works(std::size_t count, Work work) {
    std::vector<std::optional<Trial>> results(count);
    std::vector<std::optional<InputError>> refusals(count);
    parallel_for(static_cast<int>(count), control_.threads, [&](int i) {
      try {
        if (!reason_to_stop()) results[i] = work(i);
      } catch (const PastDeadline&) {
        return;
      } catch (const InputError& error) {
        refusals[i] = error;
      } catch (const StuckError& error) {
        refusals[i] = InputError("system", error.what(), "check its faults");
      }
    });
    must_stop();
    std::vector<Trial> trials;
    for (std::size_t i = 0; i < count; ++i) {
      if (results[i]) trials.push_back(std::move(*results[i]));
      if (!first_refusal_) first_refusal_ = refusals[i];
    }
    return trials;
  }

  Trial simulate(const Trial& bound) const {
    const Watch watch{.progress =
                          [&](double /*share*/) {
                            if (reason_to_stop()) throw PastDeadline();
                          },
                      .deadline_s = request_.exhaustive() ? HUGE_VAL : kPromising * ranking_.seconds_to_beat(bound),
                      .finds_highest_rate = false};
    return ranking_.judged(bound.choice, Simulation(space_.meaning(bound.choice).draft()).run(false, watch).summary,
                           false);
  }

  // The most hopeful go first, so that their results rule out others.
  void try_choices(std::vector<Choice> choices, double share_when_done) {
    std::erase_if(choices, [&](const Choice& choice) { return !seen_.insert(choice).second; });
    std::vector<Trial> bounds = each_that_works(choices.size(), [&](int i) { return bound_of(choices[i]); });
    std::ranges::stable_sort(bounds, {}, &Trial::score);
    const double share_before = share_done_;
    std::vector<const Trial*> round;
    for (std::size_t i = 0; i < bounds.size() && !must_stop(); ++i) {
      if (is_ruled_out(bounds[i])) {
        ranking_.add(bounds[i]);
      } else {
        round.push_back(&bounds[i]);
      }
      if (round.size() < kRound && i + 1 < bounds.size()) continue;
      simulated_ += static_cast<int>(round.size());
      for (Trial& trial : each_that_works(round.size(), [&](int k) { return simulate(*round[k]); }))
        ranking_.add(std::move(trial));
      round.clear();
      share_done_ =
          std::lerp(share_before, share_when_done, static_cast<double>(i + 1) / static_cast<double>(bounds.size()));
      if (control_.progress) control_.progress(share_done_);
    }
  }

  const PlanRequest& request_;
  const PlanControl& control_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::optional<InputError> first_refusal_;
  SearchSpace space_;
  Ranking ranking_;
  bool serves_;
  std::set<Choice> seen_;
  int simulated_ = 0;
  double share_done_ = 0;
  bool was_cut_short_ = false;
};

PlanRequest request_of(const Scenario& scenario) {
  PlanRequest request = scenario.plan();
  const Workload& workload = scenario.workload();
  if (!request.has_minimize() && workload.serving().has_target()) request.set_minimize(PlanRequest::COST);
  const bool has_whole_run =
      workload.transformer().has_total_tokens() || workload.has_maxtext() || workload.has_program();
  if (request.has_deadline() && !has_whole_run) {
    throw InputError("plan.deadline",
                     "a deadline is for a whole training run, and this workload does not say how long that is",
                     "give the transformer's `total_tokens`, or limit one step with `max_time`");
  }
  return request;
}

}  // namespace

PlanReport plan(ScenarioDraft scenario, const PlanControl& control) {
  return scenario.placing_errors([&] {
    const PlanRequest request = request_of(scenario.values());
    scenario.values().clear_plan();
    scenario.values().clear_sweep();
    return Search(scenario, request, control).run();
  });
}

PlanReport plan(ScenarioFile file, const PlanControl& control) {
  file.set("sweep", {});
  ScenarioDraft scenario = ScenarioDraft::partial(file);
  scenario.share_inputs();
  return plan(std::move(scenario), control);
}

}  // namespace podsim
