#include "analysis/summary/serving_results.h"

#include "analysis/storage/hdf5_writer.h"
#include "analysis/summary/energy.h"
#include "analysis/summary/ranges.h"
#include "analysis/summary/summarize.h"
#include "analysis/text/json.h"
#include "models/program/ops.h"

namespace podsim {

Summary summarize_serving(const Pod& pod, const ServingOutcome& outcome, double parameters, const Billing& billing,
                          Warnings& warnings) {
  Summary summary;
  summary.set_time_s(to_seconds(outcome.time));
  describe_system(pod, summary);
  *summary.mutable_serving() = outcome.summary;

  MemoryByContent held{};
  held[Op::WEIGHTS] = ops::whole(outcome.weight_bytes);
  held[Op::ACTIVATIONS] = ops::whole(outcome.working_bytes);
  held[Op::CACHE] = ops::whole(outcome.totals.cache_peak);
  describe_memory(pod, held, summary, warnings);

  StepCost mean;
  mean.add(outcome.totals.work, 1.0 / outcome.summary.replicas());
  summary.set_energy_j(summary.devices() *
                       device_energy(pod.device.chip(), summary.time_s(), mean.mxu, mean.vpu, mean.hbm));
  Yield yield;
  yield.set_parameters(parameters);
  for (const Request& request : outcome.requests) yield.set_tokens(yield.tokens() + request.output_tokens);
  account(pod, billing, yield, summary, warnings);
  add_ranges(spread_of_serving(pod), summary);
  return summary;
}

Spool build_serving_file(const ServingOutcome& outcome, const Summary& summary, const std::string& scenario) {
  const std::vector<Request>& requests = outcome.requests;
  const std::string id = "requests/request_id";
  Hdf5Writer file(kServingFormat);
  file.add_text("scenario", scenario);
  file.add_text("summary", to_json(summary));
  file.add_group("requests");
  file.add_dimension(id, requests.size());
  file.add_column<int>("requests/input_tokens", id, {"1"}, [&](std::size_t i) { return requests[i].input_tokens; });
  file.add_column<int>("requests/output_tokens", id, {"1"}, [&](std::size_t i) { return requests[i].output_tokens; });
  file.add_column<std::int64_t>("requests/arrival_ps", id, {"ps"},
                                [&](std::size_t i) { return requests[i].arrival.count(); });
  file.add_column<std::int64_t>("requests/first_token_ps", id, {"ps"},
                                [&](std::size_t i) { return requests[i].first_token.count(); });
  file.add_column<std::int64_t>("requests/last_token_ps", id, {"ps"},
                                [&](std::size_t i) { return requests[i].last_token.count(); });
  return file.finish();
}

}  // namespace podsim
