#include "analysis/summary/serving_summary.h"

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

ServingSummary::Latency latency_in(const std::vector<Request>& requests, const serving::Record& record,
                                   decltype(&serving::first_token_s) measure) {
  std::vector<double> seconds;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (const auto own = measure(requests[i], record.requests[i])) seconds.push_back(*own);
  }
  return latency_of(std::move(seconds));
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
  summary.set_replicas(deployment.site().layout.replicas());
  summary.set_requests_per_s(summary.requests() / to_seconds(record.time));
  *summary.mutable_first_token() = latency_in(requests, record, serving::first_token_s);
  *summary.mutable_per_token() = latency_in(requests, record, serving::per_token_s);
  *summary.mutable_longest_gap() = latency_in(requests, record, serving::longest_gap_s);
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
  summary.set_prefix_hit_rate(static_cast<double>(record.prefix_hit_tokens) / input_tokens);
  if (deployment.workload().prefill_replicas() > 0) summary.set_cache_transfer_bytes(record.transfer_bytes);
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
  describe_memory(site.pod, held, summary, notices);

  serving::StepCost mean;
  mean.add(record.work, 1.0 / site.layout.rows());
  summary.mutable_utilization()->set_mxu(mean.mxu / summary.time_s());
  summary.mutable_utilization()->set_vpu(mean.vpu / summary.time_s());
  summary.mutable_utilization()->set_hbm_bandwidth(mean.hbm / summary.time_s());
  summary.set_energy_j(summary.devices() *
                       device_energy(site.pod.device.chip(), summary.time_s(), mean.mxu, mean.vpu, mean.hbm));
  Yield yield;
  yield.set_parameters(parameters);
  for (const Request& request : deployment.requests()) yield.set_tokens(yield.tokens() + request.output_tokens);
  account(site.pod, billing, yield, summary, notices);
  if (outcome.highest) price_highest_rate(*outcome.highest, summary);
  add_ranges(spread_of_serving(site.pod), summary);
  return summary;
}

}  // namespace podsim
