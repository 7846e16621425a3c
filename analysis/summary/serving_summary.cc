#include "analysis/summary/serving_summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/summary/energy.h"
#include "analysis/summary/memory.h"
#include "analysis/summary/ranges.h"
#include "analysis/summary/summarize.h"
#include "engine/base/text.h"
#include "models/program/ops.h"

namespace podsim {
namespace {

using serving::Request;

constexpr int kMostMeasuredExpertDevices = 8;

// `is_bounded` if the target has a limit for it.
ServingSummary::Latency latency_in(const serving::Deployment& deployment, const serving::Record& record,
                                   decltype(&serving::first_token_s) measure, bool is_bounded) {
  std::vector<double> seconds;
  for (std::size_t i = 0; i < record.requests.size(); ++i) {
    if (const auto own = measure(deployment.requests()[i], record.requests[i])) seconds.push_back(*own);
  }
  ServingSummary::Latency latency = latency_of(seconds);
  if (!is_bounded || seconds.empty()) return latency;
  const auto last_to_meet =
      seconds.begin() + serving::misses_allowed(deployment.workload().target(), std::ssize(seconds));
  std::ranges::nth_element(seconds, last_to_meet, std::greater());
  latency.set_at_target_percentile_s(*last_to_meet);
  return latency;
}

// The share of the run's time that the clients set: the time until the last arrival, or the pauses of conversations.
double share_paced_by_clients(const std::vector<Request>& requests, const serving::Record& record) {
  double paused = 0;
  double served = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    paused += to_seconds(requests[i].pause.value_or(Duration()));
    served += to_seconds(record.requests[i].last_token - record.requests[i].arrival);
  }
  return std::max(to_seconds(requests.back().arrival) / to_seconds(record.time), paused / (paused + served));
}

void warn_of_lost_turns(const serving::Deployment& deployment, const serving::Record& record, Notices& notices) {
  constexpr double kShareWorthAWarning = 0.2;
  const std::vector<Request>& requests = deployment.requests();
  double earlier = 0;
  double lost = 0;
  for (std::size_t i = 1; i < requests.size(); ++i) {
    if (!requests[i].pause || requests[i].conversation == 0) continue;
    const int tokens = requests[i - 1].input_tokens + requests[i - 1].output_tokens;
    earlier += tokens;
    lost += std::max(0, tokens - deployment.limits().page_tokens - record.requests[i].reused_tokens);
  }
  const ServingWorkload& workload = deployment.workload();
  if (!workload.prefix_cache() || lost <= kShareWorthAWarning * earlier) return;
  const bool strays = deployment.site().layout.replicas() > 1 && workload.router() != ServingWorkload::PREFIX;
  notices.warn(
      "turns_computed_again",
      fmt::format("{:.0f}% of the conversations' earlier turns are computed again; try {}a larger `host_cache`",
                  100 * lost / earlier, strays ? "`router: prefix`, or " : ""));
}

// Lists the features in use that no measurement of a server covers.
void note_unmeasured(const serving::Deployment& deployment, Notices& notices) {
  const serving::Site& site = deployment.site();
  const ServingWorkload& workload = deployment.workload();
  const std::string& chip = site.pod.device.chip().generation();
  std::vector<std::string> parts;
  for (const auto& [is_used, name] :
       {std::pair<bool, std::string>(chip != "v5e" && chip != "v6e" && chip != "tpu7x", "this chip"),
        {site.layout.stages() > 1, "a pipeline"},
        {site.placement.axis_size("fsdp") * site.placement.axis_size("context") > 1, "`fsdp` or `context`"},
        {site.placement.axis_size("expert") > 1 && chip != "tpu7x", "experts on this chip"},
        {site.placement.axis_size("expert") > kMostMeasuredExpertDevices,
         fmt::format("experts on over {} devices", kMostMeasuredExpertDevices)},
        {site.server.fixed_slots(), "fixed slots"},
        {workload.prefill_replicas() > 0 && site.layout.replicas() > 2,
         "disaggregated prefill on more than two replicas"},
        {workload.has_speculation(), "speculation"},
        {workload.choice().images() > 0, "images"},
        {deployment.requests().front().output_tokens == 0, "requests without an output"},
        {deployment.limits().host_cache_bytes > 0, "a host's cache"}}) {
    if (is_used) parts.push_back(name);
  }
  if (!parts.empty() && !site.pod.device.ideal())
    notices.note(kUnmeasuredServer,
                 "no measured server stands behind this use of " + join(parts) + "; expect a larger error");
  if (workload.prefill_replicas() > 0 && site.server.has_transfer_bandwidth() &&
      !workload.server().has_transfer_bandwidth()) {
    notices.warn(
        "cache_transfer_rate",
        fmt::format("each device hands over its KV cache at the stack's {}/s, which may bound the first token; "
                    "`server.transfer_bandwidth` gives your connector's rate",
                    format_bytes(site.server.transfer_bandwidth())));
  }
}

void judge_by_target(const serving::Deployment& deployment, const serving::Record& record, ServingSummary& summary) {
  const std::vector<Request>& requests = deployment.requests();
  serving::TargetTally tally(deployment.workload().target(), requests);
  for (std::size_t i = 0; i < requests.size(); ++i) tally.add(requests[i], record.requests[i]);
  summary.set_meets_target(tally.missed_fields().empty());
  if (!summary.meets_target()) summary.set_missed(join(tally.missed_fields()));
}

ServingSummary describe_requests(const serving::Deployment& deployment, const serving::Record& record) {
  const std::vector<Request>& requests = deployment.requests();
  ServingSummary summary;
  summary.set_requests(static_cast<int>(requests.size()));
  if (const int openings = deployment.traffic().first_turns(); openings < summary.requests())
    summary.set_conversations(openings);
  summary.set_replicas(deployment.site().layout.replicas());
  summary.set_requests_per_s(summary.requests() / to_seconds(record.time));
  const ServingWorkload::Target& target = deployment.workload().target();
  *summary.mutable_first_token() = latency_in(deployment, record, serving::first_token_s, target.has_first_token());
  *summary.mutable_per_token() = latency_in(deployment, record, serving::per_token_s, target.has_per_token());
  *summary.mutable_longest_gap() = latency_in(deployment, record, serving::longest_gap_s, target.has_token_gap());
  ServingSummary::Latency& gap = *summary.mutable_token_gap();
  gap.set_median_s(record.gaps.percentile_s(0.5));
  gap.set_p99_s(record.gaps.percentile_s(0.99));
  gap.set_mean_s(record.gaps.mean_s());
  gap.set_max_s(summary.longest_gap().max_s());
  summary.set_mean_batch(record.decoded_requests / std::max(1.0, record.decode_steps));
  summary.set_preemptions(record.preemptions);
  summary.set_restarts(record.restarts);
  double input_tokens = 0;
  for (const Request& request : requests) input_tokens += request.input_tokens;
  double reused_tokens = 0;
  for (const serving::RequestRecord& times : record.requests) reused_tokens += times.reused_tokens;
  summary.set_prefix_hit_rate(reused_tokens / input_tokens);
  if (deployment.workload().prefill_replicas() > 0) summary.set_cache_transfer_bytes(record.transfer_bytes);
  const serving::Site& site = deployment.site();
  if (deployment.limits().host_cache_bytes > 0)
    summary.set_host_cache_bytes(record.host_cache_peak * site.pod.fabric.devices_per_host());
  summary.set_max_model_len(site.server.model_len());
  summary.set_page_tokens(site.server.page_tokens());
  summary.set_kv_capacity_bytes(deployment.limits().cache_bytes);
  summary.set_page_bytes(deployment.limits().cache_size.of(deployment.limits().page_tokens));
  if (const auto& shortfall = deployment.shortfall()) summary.set_missing_hbm_bytes(shortfall->bytes);
  if (deployment.workload().has_target()) judge_by_target(deployment, record, summary);
  return summary;
}

void price_highest_rate(const serving::HighestRate& highest, Summary& summary) {
  ServingSummary& served = *summary.mutable_serving();
  served.set_max_requests_per_s(highest.requests_per_s);
  if (highest.requests_per_s == 0) return;
  const double usd_per_second = summary.cost_usd() / summary.time_s();
  served.set_cost_usd_per_million_input_tokens(1e6 * highest.seconds_per_input_token * usd_per_second);
  served.set_cost_usd_per_million_output_tokens(1e6 * highest.seconds_per_output_token * usd_per_second);
}

}  // namespace

Summary summarize_serving(const serving::Deployment& deployment, const serving::Outcome& outcome, double parameters,
                          const Billing& billing, Notices& notices) {
  const serving::Site& site = deployment.site();
  const serving::Record& record = outcome.record;
  Summary summary;
  summary.set_time_s(to_seconds(record.time));
  describe_system(site.pod, summary);
  summary.set_mesh(site.placement.text());
  *summary.mutable_serving() = describe_requests(deployment, record);
  if (deployment.workload().prefill_replicas() > 0) summary.set_dcn_bytes(record.transfer_dcn_bytes);
  summary.mutable_engine()->set_events(outcome.events);

  MemoryByContent held{};
  held[Op::WEIGHTS] = ops::whole(deployment.weight_bytes());
  held[Op::ACTIVATIONS] = ops::whole(deployment.working_bytes());
  held[Op::CACHE] = record.cache_peak;
  describe_server_memory(site.pod, held, deployment.limits().host_cache_bytes,
                         deployment.shortfall().value_or(serving::Shortfall()).reason, summary, notices);

  serving::StepCost mean;
  mean.add(record.work, 1.0 / site.layout.rows());
  summary.mutable_utilization()->set_mxu(mean.mxu / summary.time_s());
  summary.mutable_utilization()->set_vpu(mean.vpu / summary.time_s());
  summary.mutable_utilization()->set_hbm_bandwidth(mean.hbm / summary.time_s());
  summary.set_energy_j(summary.devices() *
                       device_energy(site.pod.device.chip(), summary.time_s(), mean.mxu, mean.vpu, mean.hbm));
  Yield yield;
  yield.set_parameters(parameters);
  for (const Request& request : deployment.requests())
    yield.set_tokens(yield.tokens() + (request.output_tokens > 0 ? request.output_tokens : request.input_tokens));
  note_unmeasured(deployment, notices);
  warn_of_lost_turns(deployment, record, notices);
  if (outcome.highest && outcome.highest->is_lower_bound) {
    notices.warn("highest_rate_not_reached",
                 "the target may hold at a higher rate than `max_requests_per_s`, but so many open conversations are "
                 "too many to simulate");
  }
  account(site.pod, billing, yield, summary, notices);
  if (outcome.highest) price_highest_rate(*outcome.highest, summary);
  add_serving_ranges(site.pod, share_paced_by_clients(deployment.requests(), record), summary);
  return summary;
}

}  // namespace podsim
