#include <algorithm>
#include <map>

#include "analysis/summary/memory.h"
#include "analysis/summary/ranges.h"
#include "analysis/summary/rl_summary.h"
#include "analysis/summary/serving_summary.h"
#include "analysis/summary/summarize.h"
#include "analysis/timeline/timeline_writer.h"
#include "models/pod/prepare/given_time.h"
#include "models/pod/run/executor.h"
#include "models/pod/run/work_totals.h"
#include "models/rl/trainer_program.h"
#include "models/serving/server_job.h"
#include "scenarios/run/experiment.h"
#include "scenarios/setup/serving_input.h"

namespace podsim {
namespace {

// A job's server, for one run.
struct RunningServer {
  RunningServer(const ResolvedScenario& resolved, int job, Notices& notices)
      : prepared(resolved.lowered_job(job), *resolved.jobs()[job].pod, resolved.scenario().options().run(),
                 &resolved.pod(), &resolved.jobs()[job], notices),
        guest(prepared.deployment(),
              resolved.scenario().workload().has_rl() ? resolved.scenario().workload().rl().generations() : 1,
              resolved.scenario().workload().rl().has_sampler_calls()) {}

  PreparedServer prepared;
  serving::ServerJob guest;
};
using Servers = std::map<int, RunningServer>;

// Disaggregated servers send KV caches between any two replicas at any time, so their links cannot be folded.
RunOptions options_of(const ResolvedScenario& resolved) {
  RunOptions options = resolved.scenario().options().run();
  for (int job = 0; job < std::ssize(resolved.jobs()); ++job) {
    const std::optional<Workload>& workload = resolved.lowered_job(job).completed;
    if (workload && workload->serving().prefill_replicas() > 0) options.set_fold(false);
  }
  return options;
}

// A repeat whose ops each wait only for the one before is one path. If all devices run it and it is too long for the
// timeline, the run is refused before it starts. Any other path is known only as the SpanLog records it.
void check_critical_path(const FoldedPlan& plan, std::int64_t kept_spans) {
  if (plan.program_classes.op_lists.size() > 1) return;
  const auto follows_in_turn = [](const ResolvedOp& op) { return !op.async && op.spec->after().empty() && !op.fence; };
  const auto& ops = plan.program.ops;
  for (OpId id; id < ops.end_id(); ++id) {
    if (!ops[id].is_repeat() || ops[id].executions == 0) continue;
    const auto body = std::span(ops).subspan(id + 1, ops[id].body_end - id - 1);
    if (!std::ranges::all_of(body, follows_in_turn)) continue;
    double spans = 0;
    for (const ResolvedOp& op : body) spans += op.runner ? op.executions : 0;
    if (spans / ops[id].executions - static_cast<double>(kept_spans) > SpanLog::kLongestCriticalPath)
      SpanLog::refuse_long_path();
  }
}

class ProgramExperiment final : public Experiment {
 public:
  ProgramExperiment(const ResolvedScenario& resolved, Notices& notices) : resolved_(resolved) {
    *of_jobs_.mutable_yield() = resolved.rl_yield();
    const Program& program = resolved.jobs().empty() ? *resolved.program() : of_jobs_;
    resolved_.blaming_workload([&] {
      folded_ = std::make_unique<FoldedPlan>(resolved_.pod(), resolved_.placement(), program, resolved.jobs(),
                                             options_of(resolved), notices);
    });
    within("options", [&] {
      return Selection(folded_->subject(), resolved.scenario().options().timeline());
    });  // Only to check it.
  }

  RunResult run(Notices notices, const std::string* scenario_text, const Watch& watch) const override {
    std::optional<TimelineRecorder> recorder;
    NewObserver new_recorder;
    if (scenario_text != nullptr) {
      const auto& timeline = resolved_.scenario().options().timeline();
      new_recorder = [&] { return &recorder.emplace(folded_->subject(), timeline); };
      within("options", [&] { new_recorder(); });  // Here, an error in the options is not blamed on the workload.
      resolved_.blaming_workload([&] { check_critical_path(*folded_, timeline.max_spans()); });
    }
    Servers servers;
    std::map<int, Guest*> guests;
    for (int job = 0; job < std::ssize(resolved_.jobs()); ++job) {
      if (resolved_.jobs()[job].has_guest)
        guests[job] = &servers.try_emplace(job, resolved_, job, notices).first->second.guest;
    }
    if (!recorder && resolved_.scenario().workload().has_rl()) share_sampling(servers.begin()->second.guest, watch);
    RunRecord record;
    resolved_.blaming_workload([&] { record = execute(*folded_, new_recorder, watch, guests); });
    warn_of_late_faults(resolved_.pod(), record.time, notices);
    if (recorder) recorder->finish(record.time, notices);
    const auto holds_nothing = [](const RunRecord::Device& device) { return device.memory.hbm_peak == 0; };
    const bool lacks_memory =
        resolved_.scenario().workload().has_profile() && std::ranges::all_of(record.devices, holds_nothing);
    if (lacks_memory) notices.note("memory_unknown", "the profile has no data on memory, so the fit is not checked");
    RunResult result{summarize(folded_->subject(), record, resolved_.scenario().system().billing(), notices)};
    if (lacks_memory) {
      result.summary.clear_fit();
      result.summary.clear_hbm_peak_range_bytes();
    }
    for (auto& [job, server] : servers) {
      if (const auto& shortfall = server.prepared.deployment().shortfall())
        add_failed_start(resolved_.jobs()[job].name, shortfall->reason, result.summary);
    }
    if (resolved_.jobs().empty()) {
      add_ranges_of(resolved_.lowered(), std::nullopt, result.summary);
    } else if (resolved_.scenario().workload().has_rl()) {
      RunningServer& sampler = servers.begin()->second;
      *result.summary.mutable_rl() = resolved_.rl_summary();
      describe_rl(folded_->subject(), record, sampler.prepared.deployment(), sampler.guest.outcome().record,
                  result.summary);
    } else {
      add_jobs(record, servers, result.summary);
    }
    if (scenario_text != nullptr)
      result.file = build_timeline(folded_->subject(), record, *recorder, result.summary, *scenario_text);
    return result;
  }

 private:
  Spread add_ranges_of(const LoweredWorkload& lowered, std::optional<int> job, Summary& summary) const {
    const Spread spread = spread_of_program(resolved_.pod(), lowered.program->program, summary,
                                            given_time(*folded_, job), lowered.recorded_on.get());
    add_ranges(spread.both_ways, summary, spread.unknown_share);
    return spread;
  }

  // A plan tries many trainers beside each sampler, which is simulated only once.
  void share_sampling(serving::ServerJob& sampler, const Watch& watch) const {
    const Workload& served = resolved_.lowered_job(rl::kSamplerJob).completed.value();
    if (served.serving().prefill_replicas() > 0 || !resolved_.pod().layout.faults().empty()) return;
    Scenario key = resolved_.scenario();
    key.mutable_workload()->mutable_rl()->clear_trainer();
    key.mutable_workload()->mutable_rl()->clear_staleness();
    sampler.repeat(resolved_.input_files().parse_once(key.SerializeAsString() + served.SerializeAsString(), [&] {
      return sampler.rehearse(resolved_.pod(), folded_->folding, watch.progress);
    }));
  }

  // The whole run gets the spread of the job that ends last.
  void add_jobs(const RunRecord& record, Servers& servers, Summary& whole) const {
    const Billing& billing = resolved_.scenario().system().billing();
    JobRecords records(*folded_, record);
    std::tuple<double, double, double> last;  // That job's end, and the two parts of its spread.
    for (int job = 0; job < std::ssize(resolved_.jobs()); ++job) {
      Summary& own = *whole.add_jobs();
      Spread spread;
      if (const auto server = servers.find(job); server != servers.end()) {
        auto& [prepared, guest] = server->second;
        Notices notices;
        own = summarize_serving(prepared.deployment(), guest.outcome(), prepared.parameters(), billing, notices);
        own.set_name(resolved_.jobs()[job].name);
        spread.both_ways = std::log(own.time_range_s(1) / own.time_s());
      } else {
        own = summarize_job(folded_->subject(), job, records.of(job), billing);
        spread = add_ranges_of(resolved_.lowered_job(job), job, own);
      }
      own.set_start_s(to_seconds(record.job_times[job].first));
      last = std::max(last, {own.start_s() + own.time_s(), spread.both_ways, spread.unknown_share});
    }
    add_ranges(std::get<1>(last), whole, std::get<2>(last));
  }

  const ResolvedScenario& resolved_;
  Program of_jobs_;  // It has no ops.
  std::unique_ptr<FoldedPlan> folded_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_program(const ResolvedScenario& resolved, Notices& notices) {
  return std::make_unique<ProgramExperiment>(resolved, notices);
}

}  // namespace podsim
