#include "scenarios/studies/plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <set>
#include <utility>

#include "analysis/summary/memory.h"
#include "engine/base/quantity.h"
#include "scenarios/run/simulation.h"
#include "scenarios/setup/launch_input.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/misses.h"
#include "scenarios/studies/plan/ranking.h"

namespace podsim {
namespace {

constexpr std::size_t kRound = 8;  // Choices simulated together. It is fixed, so that threads change no result.
constexpr std::size_t kMostChoices = 2'000'000;
constexpr std::size_t kMostForExactSearch = 600;
constexpr std::size_t kMostForExactServing = 30;
constexpr double kRounding = 1 - 1e-7;   // Simulated times are rounded to picoseconds, op by op.
constexpr double kShareOfBounds = 0.05;  // Of the progress bar; the rest is for simulations.

// A choice this much worse than the best may still have a neighbour that is better.
constexpr double kPromising = 1.15;
constexpr std::size_t kSystemsToRefine = 3;
constexpr std::size_t kChoicesToMakeLeaner = 3;

// Without a list of the buffers at the peak, logits may be among them.
Needs needs_of(const Trial& trial) {
  const auto& buffers = trial.summary.hbm_peak_buffers();
  const auto holds_logits = [](const Summary::Buffers& one) {
    return (one.name().starts_with("logits") || one.name().starts_with("loss")) &&
           !one.name().starts_with("logits weights");
  };
  const bool room = trial.lacks_memory() || trial.summary.fit() == kMarginal;
  return {room, room && (buffers.empty() || std::ranges::any_of(buffers, holds_logits))};
}

class Search {
 public:
  Search(const ScenarioDraft& base, const PlanRequest& request, const PlanControl& control)
      : request_(request),
        control_(control),
        space_(base, request, refusals_),
        ranking_(request, space_),
        has_server_(base.values().workload().has_serving() || base.values().workload().has_rl()) {}

  PlanReport run() {
    const auto all = space_.all(request_.exhaustive() ? kMostChoices
                                : has_server_         ? kMostForExactServing
                                                      : kMostForExactSearch);
    if (request_.exhaustive() && !all) {
      throw InputError("plan", fmt::format("the search passes the limit of {} choices", format_count(kMostChoices)),
                       "narrow its chips and sizes, or leave out `exhaustive`");
    }
    is_local_ = !all;
    if (!request_.exhaustive()) search_locally();
    if (all) try_choices(*all, 1);
    if (ranking_.trials().empty() && !refusals_.empty() && !must_stop()) throw InputError(refusals_.front().error);

    const Watch headroom{.progress = stopping()};
    PlanReport report =
        ranking_.report(control_.finds_headroom && !was_cut_short_ ? &headroom : nullptr, control_.threads);
    const auto lacks_headroom = [](const PlanReport::Candidate& one) {
      return one.summary().serving().has_meets_target() && !one.has_headroom();
    };
    if (control_.finds_headroom && std::ranges::any_of(report.candidates(), lacks_headroom)) must_stop();
    const std::optional<std::string> stopped = was_cut_short_ ? reason_to_stop() : std::nullopt;
    report.set_considered(static_cast<int>(seen_.size()));
    report.set_simulated(simulated_);
    report.set_is_exact(all && !stopped);
    if (stopped) report.set_stopped(*stopped);
    std::erase_if(refusals_,
                  [&](const Refusal& one) { return stopped || systems_that_ran_.contains(one.system.text()); });
    add_misses(ranking_, space_, refusals_, report);
    return report;
  }

 private:
  std::optional<std::string> reason_to_stop() const {
    if (control_.is_interrupted && control_.is_interrupted()) return "it was interrupted";
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began_;
    if (request_.has_time_limit() && spent.count() > request_.time_limit()) return "it reached its time_limit";
    return std::nullopt;
  }

  // A progress callback that ends its simulation once the search must stop.
  std::function<void(double)> stopping() const {
    return [this](double /*share*/) {
      if (reason_to_stop()) throw PastDeadline();
    };
  }

  bool must_stop() { return was_cut_short_ = was_cut_short_ || reason_to_stop().has_value(); }

  void search_locally() {
    std::vector<Choice> next;
    for (int system = 0; system < space_.systems(); ++system)
      std::ranges::copy(space_.first_guesses(system), std::back_inserter(next));
    for (const Choice& guess : next) guessed_meshes_.insert(guess.untuned());
    while (!next.empty() && !must_stop()) {
      try_choices(next, share_done_ + (1 - share_done_) / 4);
      is_guessing_ = false;
      next = leaner_choices();
      if (next.empty()) next = std::exchange(put_off_, {});
      if (next.empty()) next = neighbours_of_leaders();
    }
  }

  // Leaner variants of the trials that would be the best on their system if they fitted, and that come nearest to
  // fitting.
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
      std::size_t passed = 0;
      std::size_t used = 0;
      for (const Trial* trial : trials) {
        // Past the first few trials, only those that promise a large gain are followed.
        const bool gains_much = fits_yet && kPromising * trial->score < leaders.at(system)->score;
        if (passed++ >= kChoicesToMakeLeaner && !gains_much) continue;
        const std::size_t before = choices.size();
        add_unseen(space_.leaner(trial->choice, needs_of(*trial)), choices);
        if (choices.size() > before && ++used == kChoicesToMakeLeaner) break;
      }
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
      const bool is_near_limits = leader->excess() < (has_server_ ? 4 : 1.5) && !leader->is_bound;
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
      choices = next_neighbours(*leader);
      if (!choices.empty()) return choices;
      for (int system = 0; leader == leaders.front() && system < space_.systems(); ++system)
        add_unseen({space_.moved_to(system, leader->choice)}, choices);
      if (!choices.empty()) return choices;
    }
    return choices;
  }

  // The next neighbours of a leader to try. Its settings are tuned once, and then again only when no neighbouring mesh
  // is better. Layouts go last. This order wastes few trials on a leader that is about to be replaced.
  std::vector<Choice> next_neighbours(const Trial& leader) {
    std::vector<Choice> choices;
    const auto vary = [&](int first, int last) {
      for (int decision = first; decision <= last; ++decision)
        add_unseen(space_.neighbours(leader.choice, static_cast<Choice::Decision>(decision), needs_of(leader)),
                   choices);
    };
    if (!tuned_systems_.insert(leader.choice[Choice::kSystem]).second) vary(Choice::kMesh, Choice::kAcrossSlices);
    if (choices.empty()) {
      tuned_meshes_.insert(leader.choice.untuned());
      vary(Choice::kMicrobatches, Choice::kDecisions - 1);
    }
    if (choices.empty()) vary(Choice::kMesh, Choice::kAcrossSlices);
    if (choices.empty()) choices = tuned_runners_up(leader);
    if (choices.empty()) vary(Choice::kLayout, Choice::kTensorAxes);
    return choices;
  }

  // A runner-up may lose only for want of tuning. Some settings do not arise on the leader's mesh, as chunks do not
  // without an `expert` axis, and a first guess has saved no more than full remat does.
  std::vector<Choice> tuned_runners_up(const Trial& leader) const {
    std::vector<Choice> choices;
    const auto tune_best = [&](Choice::Decision decision, const auto& is_eligible) {
      const Trial* runner_up = nullptr;
      for (const Trial& trial : ranking_.trials()) {
        const double to_beat = runner_up != nullptr ? runner_up->score : kPromising * leader.score;
        if (trial.choice[Choice::kSystem] == leader.choice[Choice::kSystem] && !trial.is_bound &&
            !trial.lacks_memory() && trial.score < to_beat && is_eligible(trial.choice))
          runner_up = &trial;
      }
      if (runner_up != nullptr) add_unseen(space_.neighbours(runner_up->choice, decision, {}), choices);
    };
    for (const Choice::Decision decision : {Choice::kTensorAxes, Choice::kSchedule, Choice::kContextMethod,
                                            Choice::kExpertMethod, Choice::kExpertChunks, Choice::kExpertAxisSplits})
      tune_best(decision, [&](const Choice& choice) { return space_.meaning(choice).options(decision) > 1; });
    tune_best(Choice::kSaving, [&](const Choice& choice) {
      return guessed_meshes_.contains(choice.untuned()) && !tuned_meshes_.contains(choice.untuned());
    });
    return choices;
  }

  void add_unseen(const std::vector<Choice>& choices, std::vector<Choice>& list) const {
    std::ranges::copy_if(choices, std::back_inserter(list),
                         [&](const Choice& choice) { return !seen_.contains(choice); });
  }

  // A choice's lower bounds, in the form of a summary, so that the limits apply as they do to a simulated one.
  Trial bound_of(const Choice& choice) const {
    const PlannedSystem& system = space_.system_of(choice);
    const ChoiceBounds least = space_.bounds(choice);
    Summary summary;
    summary.set_time_s(kRounding * least.seconds);
    summary.set_cost_usd(summary.time_s() * system.usd_per_second.value_or(0));
    summary.set_energy_j(summary.time_s() * system.pod->fabric.chips() * system.pod->device.chip().power_idle());
    if (system.work.has_total_tokens()) {
      summary.set_total_time_s(system.steps * summary.time_s());
      summary.set_total_cost_usd(system.steps * summary.cost_usd());
      summary.set_total_energy_j(system.steps * summary.energy_j());
    }
    summary.set_hbm_peak_bytes(static_cast<std::int64_t>(std::min(least.hbm_bytes, 0x1p62)));
    summary.set_hbm_capacity_bytes(system.pod->device.hbm_capacity());
    return ranking_.judged(choice, std::move(summary), true);
  }

  // Until something qualifies, a choice that only breaks a limit is simulated, since advice needs its true figures.
  bool is_ruled_out(const Trial& bound) const {
    if (!bound.violations.empty() && bound.violations.front().kind == Violation::kNoPrice) return true;
    if (request_.exhaustive()) return false;
    // A local search skips choices that could at best rank low. Otherwise slow pipelines would take most of its time.
    const auto best_here = best_scores_.find(bound.choice[Choice::kSystem]);
    if (is_local_ && best_here != best_scores_.end() && bound.score > kPromising * best_here->second) return true;
    return bound.lacks_memory() || (ranking_.best() != nullptr && !bound.violations.empty()) ||
           bound.summary.time_s() >= ranking_.seconds_to_beat(bound);
  }

  // A first guess is deferred if a better one lacks memory, until the leaner variants of that one have been tried.
  bool can_wait(const Trial& bound) const {
    return is_local_ && is_guessing_ && std::ranges::any_of(ranking_.trials(), [&](const Trial& other) {
             return other.choice[Choice::kSystem] == bound.choice[Choice::kSystem] && !other.is_bound &&
                    other.lacks_memory() && other.score < bound.score;
           });
  }

  const SystemName& system_name(const Choice& choice) const { return space_.system_of(choice).name; }

  // Returns what `work` makes of the index of each choice. It leaves out those that are refused, stuck or given up.
  template <typename Work>
  std::vector<Trial> each_that_works(const std::vector<Choice>& choices, Work work) {
    struct Outcome {
      std::optional<Trial> trial;
      std::optional<InputError> refusal;
      bool was_given_up = false;
    };
    std::vector<Outcome> outcomes(choices.size());
    parallel_for(static_cast<int>(choices.size()), control_.threads, [&](int i) {
      try {
        if (!reason_to_stop()) outcomes[i].trial = work(i);
      } catch (const PastDeadline&) {
        outcomes[i].was_given_up = true;
      } catch (const InputError& error) {
        outcomes[i].refusal = error;
      } catch (const StuckError& error) {
        outcomes[i].refusal = InputError("system", error.what(), "check its faults");
      }
    });
    must_stop();
    std::vector<Trial> trials;
    for (std::size_t i = 0; i < choices.size(); ++i) {
      auto& [trial, refusal, was_given_up] = outcomes[i];
      if (trial) trials.push_back(std::move(*trial));
      if (was_given_up) systems_that_ran_.insert(system_name(choices[i]).text());
      if (refusal && systems_that_refused_.insert(choices[i][Choice::kSystem]).second)
        refusals_.push_back({system_name(choices[i]), *refusal});
    }
    return trials;
  }

  // The first result on a mesh is of use even if it does not rank, since its neighbours may.
  Trial simulate(const Trial& bound) {
    ++simulated_;
    const double to_beat = ranking_.seconds_to_beat(bound);
    const double slack = ranking_.has_qualifier_on_mesh_of(bound.choice) ? 1 : kPromising;
    const Watch watch{.progress = stopping(),
                      .deadline_s = request_.exhaustive() ? HUGE_VAL : slack * to_beat,
                      .finds_highest_rate = false};
    const Simulation simulation(space_.meaning(bound.choice).draft());
    Trial trial = ranking_.judged(bound.choice, simulation.run(false, watch).summary, false);
    if (trial.qualifies() && kRounding * trial.summary.time_s() <= to_beat)
      trial.scenario = simulation.resolved().yaml(ResolvedScenario::Paths::kAbsolute);
    return trial;
  }

  void record(Trial trial) {
    systems_that_ran_.insert(system_name(trial.choice).text());
    if (trial.qualifies()) {
      double& best = best_scores_.try_emplace(trial.choice[Choice::kSystem], HUGE_VAL).first->second;
      best = std::min(best, trial.score);
    }
    ranking_.add(std::move(trial));
  }

  // The choices with the best bounds go first, so that their results rule out others.
  void try_choices(std::vector<Choice> choices, double share_when_done) {
    std::erase_if(choices, [&](const Choice& choice) { return !seen_.insert(choice).second; });
    const double share_before = std::lerp(share_done_, share_when_done, kShareOfBounds);
    std::vector<Trial> bounds = each_that_works(choices, [&](int i) {
      if (control_.progress)
        control_.progress(std::lerp(share_done_, share_before, (i + 1.0) / static_cast<double>(choices.size())));
      return bound_of(choices[i]);
    });
    share_done_ = share_before;
    std::ranges::stable_sort(bounds, {}, &Trial::score);
    std::vector<const Trial*> round;
    for (std::size_t i = 0; i < bounds.size() && !must_stop(); ++i) {
      if (is_ruled_out(bounds[i])) {
        record(bounds[i]);
      } else if (can_wait(bounds[i])) {
        seen_.erase(bounds[i].choice);
        put_off_.push_back(bounds[i].choice);
      } else {
        round.push_back(&bounds[i]);
      }
      const bool is_last = i + 1 == bounds.size();
      const bool may_rule_out_next =
          is_local_ && !is_last && !round.empty() && bounds[i + 1].score > kPromising * round.front()->score;
      if (round.size() < kRound && !is_last && !may_rule_out_next) continue;
      choices.clear();
      for (const Trial* bound : round) choices.push_back(bound->choice);
      for (Trial& trial : each_that_works(choices, [&](int k) { return simulate(*round[k]); }))
        record(std::move(trial));
      round.clear();
      share_done_ =
          std::lerp(share_before, share_when_done, static_cast<double>(i + 1) / static_cast<double>(bounds.size()));
      if (control_.progress) control_.progress(share_done_);
    }
  }

  const PlanRequest& request_;
  const PlanControl& control_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::vector<Refusal> refusals_;  // The first on each system.
  std::set<int> systems_that_refused_;
  std::set<std::string> systems_that_ran_;
  SearchSpace space_;
  Ranking ranking_;
  bool has_server_;
  bool is_local_ = false;              // There are too many choices to consider all.
  std::map<int, double> best_scores_;  // Of each system on which a choice qualifies.
  std::set<int> tuned_systems_;        // Those whose settings have been varied.
  std::set<Choice> tuned_meshes_;
  std::set<Choice> guessed_meshes_;
  bool is_guessing_ = true;
  std::vector<Choice> put_off_;
  std::set<Choice> seen_;
  std::atomic<int> simulated_ = 0;
  double share_done_ = 0;
  bool was_cut_short_ = false;
};

template <typename Value>
void remove_repeats(google::protobuf::RepeatedField<Value>& values) {
  std::set<Value> seen;
  values.erase(std::remove_if(values.begin(), values.end(), [&](Value value) { return !seen.insert(value).second; }),
               values.end());
}

PlanRequest request_of(const Scenario& scenario) {
  PlanRequest request = scenario.plan();
  const Workload& workload = scenario.workload();
  if (!request.has_minimize() && workload.serving().has_target()) request.set_minimize(PlanRequest::COST);
  const bool has_whole_run = workload.transformer().has_total_tokens() || workload.hlo().has_total_tokens() ||
                             workload.has_maxtext() || workload.has_program() || workload.rl().has_steps();
  if (request.has_deadline() && !has_whole_run) {
    throw InputError("plan.deadline",
                     "a deadline is for a whole training run, and this workload does not say how long that is",
                     "give a transformer's `total_tokens` or the `steps` of `rl`, or limit one step with `max_time`");
  }
  const bool is_transformer = workload.has_transformer() || workload.has_maxtext();
  const bool trains = is_transformer && workload.transformer().phase() == TransformerWorkload::TRAIN;
  if (request.launchable() && !trains && !workload.has_serving()) {
    throw InputError("workload", "only a transformer's training step and a server have a launch",
                     "use `workload.transformer` or `workload.serving`");
  }
  if (!request.batches().empty() && !is_transformer)
    throw InputError("plan.batches", "a plan chooses the batch only of a transformer",
                     "sweep this workload's own field");
  if (!request.precisions().empty() && !is_transformer && !workload.has_serving()) {
    throw InputError("plan.precisions", "a plan chooses the precision only of a transformer or a served model",
                     "sweep this workload's own field");
  }
  remove_repeats(*request.mutable_batches());
  remove_repeats(*request.mutable_precisions());
  return request;
}

}  // namespace

PlanReport plan(ScenarioDraft scenario, const PlanControl& control) {
  return scenario.placing_errors([&] {
    InputFiles files = scenario.input_files();
    expand_launches(scenario, files, scenario.notices());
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
