#include "models/serving/serve.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"

namespace podsim::serving {
namespace {

constexpr int kUsualStepTokens = 2048;
constexpr int kUsualPrefillTokens = 8192;
constexpr int kMostStepTokens = 100'000'000;

// A request that stalls for this many tokens' time misses the target, however fast its other tokens come.
constexpr double kTokensInStall = 20;

// A stack's budgets are those of its own scheduler.
void complete_budgets(ServingWorkload& workload, const Server& server, Notices& notices) {
  if (!workload.has_scheduler()) workload.set_scheduler(server.scheduler());
  const bool is_chunked = workload.scheduler() == Server::CHUNKED;
  notices.no_effect(is_chunked && workload.has_max_prefill_tokens(), "max_prefill_tokens",
                    "where prompts are chunked; `max_step_tokens` bounds a step");
  const bool has_budget = workload.has_max_step_tokens() || (!is_chunked && workload.has_max_prefill_tokens());
  if (!has_budget && workload.scheduler() == server.scheduler()) {
    if (server.has_max_step_tokens()) workload.set_max_step_tokens(server.max_step_tokens());
    if (server.has_max_prefill_tokens()) workload.set_max_prefill_tokens(server.max_prefill_tokens());
  }
  if (is_chunked && !workload.has_max_step_tokens()) workload.set_max_step_tokens(kUsualStepTokens);
  if (!workload.has_max_step_tokens() && !workload.has_max_prefill_tokens())
    workload.set_max_prefill_tokens(kUsualPrefillTokens);
  if (const int drafts = workload.speculation().tokens();
      workload.has_max_step_tokens() && workload.max_step_tokens() <= drafts) {
    throw InputError("max_step_tokens", fmt::format("a step has no room for one token and its {} drafts", drafts),
                     fmt::format("give {} or more", drafts + 1));
  }
}

void check_replicas(const ServingWorkload& workload, const Pod& pod, const Placement& placement, Notices& notices) {
  const int replicas = placement.axis_size("data");
  if (workload.prefill_replicas() >= replicas) {
    throw InputError(
        "prefill_replicas",
        fmt::format("{} to prefill leave none of the {} replicas to decode", workload.prefill_replicas(), replicas),
        "each position of the `data` axis is a replica; make it longer, or give fewer");
  }
  for (const MeshAxis& axis : placement.axes()) {
    if (axis.across_slices == 1 || axis.name == "data" || axis.name == "stage") continue;
    notices.warn("layers_span_slices", fmt::format("{}={} spans {} slices, so every layer waits for the data-centre "
                                                   "network; for a replica in each slice, give "
                                                   "`dcn_mesh: data={}`",
                                                   axis.name, axis.size(), axis.across_slices, pod.fabric.slices()));
  }
  notices.no_effect(workload.router() != ServingWorkload::ROUND_ROBIN && replicas == 1, "router", "with one replica");
}

}  // namespace

void complete_serving(ServingWorkload& workload, const Pod& pod, const Placement& placement, Notices& notices) {
  complete_budgets(workload, pod.stack.server(), notices);
  check_replicas(workload, pod, placement, notices);
  if (!workload.has_prefix_cache()) {
    workload.set_prefix_cache(pod.stack.server().prefix_cache() || workload.has_shared_prefix() ||
                              workload.router() == ServingWorkload::PREFIX);
  }
  if (workload.target().has_per_token() && !workload.target().has_token_gap())
    workload.mutable_target()->set_token_gap(kTokensInStall * workload.target().per_token());
  if (!pod.stack.has_server() && !pod.device.ideal()) {
    notices.warn(
        "no_serving_stack",
        "steps have no padding and no host time, so a real server is slower; give `stack: vllm`, `sglang-jax` or "
        "`jetstream`");
  }
  notices.no_effect(!workload.choice().flash_attention(), "flash_attention", "in serving, whose attention is paged");
}

Deployment::Deployment(const Site& site, const ServingWorkload& workload, const Models& models, const Traffic& traffic,
                       Notices& notices)
    : workload_(workload),
      traffic_(traffic),
      costs_(site, workload, models, notices),
      weight_bytes_(costs_.weight_bytes()) {
  const Server& server = site.pod.stack.server();
  const bool is_chunked = workload.scheduler() == Server::CHUNKED;
  const int decode_width = workload.speculation().tokens() + 1;
  limits_ = {.batch = std::min(workload.max_batch(), kMostStepTokens / decode_width),
             .step_tokens = workload.has_max_step_tokens() ? workload.max_step_tokens() : kMostStepTokens,
             .prefill_tokens =
                 workload.has_max_prefill_tokens() && !is_chunked ? workload.max_prefill_tokens() : Limits::kNone,
             .stages = site.layout.stages(),
             .decode_width = decode_width,
             .cache_size = costs_.cache_size(),
             .page_tokens = server.page_tokens(),
             .reserved_output = is_chunked ? 0 : server.reserved_output()};
  size_cache(notices);
  if (models.served.encoder_layers() > 0)
    notices.warn("encoder_left_out",
                 "a served model's encoder is left out, and its prompts are taken to run through the decoder instead");
}

// The cache gets what the weights and the largest step leave.
void Deployment::size_cache(Notices& notices) {
  int longest_input = 0;
  int longest = 0;
  for (const Request& request : traffic_.requests) {
    longest_input = std::max(longest_input, request.input_tokens);
    longest = std::max(longest, request.input_tokens + request.output_tokens);
  }
  const int step_tokens = std::min(limits_.step_tokens, std::max(limits_.prefill_tokens, longest_input));
  const int requests = std::min({limits_.batch, step_tokens, static_cast<int>(traffic_.requests.size())});
  working_bytes_ = costs_.working_bytes(step_tokens, requests * limits_.decode_width);

  const Server& server = site().pod.stack.server();
  const auto capacity = static_cast<double>(site().pod.device.hbm_capacity());
  const double room = std::min(server.memory_share() * capacity, capacity - working_bytes_) - weight_bytes_;
  limits_.cache_bytes = workload_.has_kv_capacity() ? workload_.kv_capacity() : std::llround(std::max(0.0, room));

  const int paged = (longest + limits_.page_tokens - 1) / limits_.page_tokens * limits_.page_tokens;
  const std::int64_t most_bytes = std::max<std::int64_t>(1, limits_.cache_size.of(paged));
  if (most_bytes > limits_.cache_bytes) {
    notices.warn(
        "request_exceeds_cache",
        fmt::format("a request of {} tokens needs {} of cache on a device, more than there is room for; such requests "
                    "run one at a time",
                    longest, format_bytes(static_cast<double>(most_bytes))));
  }
  if (!server.fixed_slots()) return;
  limits_.slot_tokens = longest;
  const std::int64_t slots = std::max<std::int64_t>(1, limits_.cache_bytes / most_bytes / limits_.stages);
  if (slots >= limits_.batch) return;
  limits_.batch = static_cast<int>(slots);
  notices.warn("few_cache_slots",
               fmt::format("the cache has room for {} slots of {} tokens, so a step has that many and not `max_batch`",
                           slots, longest));
}

Outcome Deployment::serve(Observer* observer, const std::function<void(double)>& progress, bool searches) {
  searches = searches && workload_.has_target();
  const double own_share = searches ? 0.1 : 1;
  Listeners listeners{observer};
  if (progress) listeners.progress = [&](double share) { progress(own_share * share); };
  const auto clients = workload_.has_concurrency() ? std::optional(workload_.concurrency()) : std::nullopt;
  Outcome outcome{run_cluster(workload_, limits_, costs_, traffic_.requests, clients, listeners).value_or(Record())};
  if (limits_.slot_tokens) {
    const std::int64_t slots = std::int64_t{limits_.batch} * limits_.stages;
    outcome.record.cache_peak =
        std::max(outcome.record.cache_peak, slots * limits_.cache_size.of(*limits_.slot_tokens));
  }
  if (searches) {
    outcome.highest = find_highest_rate(workload_, limits_, costs_, traffic_, [&](double share) {
      if (progress) progress(own_share + (1 - own_share) * share);
    });
  }
  outcome.events = outcome.record.events + costs_.events();
  return outcome;
}

}  // namespace podsim::serving
