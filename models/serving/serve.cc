#include "models/serving/serve.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "models/workloads/transformer/vision_tower.h"

namespace podsim::serving {
namespace {

constexpr int kMostStepTokens = 100'000'000;

}  // namespace

Deployment::Deployment(const Site& site, const ServingWorkload& workload, const Models& models, const Traffic& traffic,
                       Notices& notices)
    : workload_(workload),
      traffic_(traffic),
      costs_(site, workload, models, notices),
      weight_bytes_(costs_.weight_bytes()) {
  const Server& server = site.server;
  const bool is_chunked = workload.scheduler() == Server::CHUNKED;
  const int decode_width = workload.speculation().tokens() + 1;
  limits_ = {.batch = std::min(workload.max_batch(), kMostStepTokens / decode_width),
             .step_tokens = workload.has_max_step_tokens() ? workload.max_step_tokens() : kMostStepTokens,
             .prefill_tokens =
                 workload.has_max_prefill_tokens() && !is_chunked ? workload.max_prefill_tokens() : Limits::kNone,
             .stages = site.layout.stages(),
             .decode_width = decode_width,
             .images = workload.choice().images(),
             .image_tokens = tokens_of_image(models.served.vision()),
             .cuts_prompts = !models.served.encoder(),
             .cache_size = costs_.cache_size(),
             .page_tokens = server.page_tokens(),
             .reserved_output = is_chunked ? 0 : server.reserved_output()};
  if (workload.prefix_cache()) {
    limits_.host_cache_bytes = workload.host_cache() / site.pod.fabric.devices_per_host() +
                               workload.host_cache_pages() * limits_.cache_size.of(limits_.page_tokens);
  }
  notices.no_effect(workload.host_cache() > 0 && workload.prefix_cache() &&
                        limits_.host_cache_bytes < limits_.cache_size.of(limits_.page_tokens),
                    "host_cache", "where it holds no page; give it a unit, as in 400 GB");
  size_cache(notices);
  if (models.served.encoder_layers() > 0)
    notices.warn("encoder_left_out",
                 "a served model's encoder is left out, and its prompts are taken to run through the decoder instead");
}

// A server makes its cache before any request comes, and does not start unless its longest request fits.
void Deployment::size_cache(Notices& notices) {
  const int longest_input = std::ranges::max(traffic_.requests, {}, &Request::input_tokens).input_tokens;
  const int step_tokens = std::min(limits_.step_tokens, std::max(limits_.prefill_tokens, longest_input));
  const int requests = std::min({limits_.batch, step_tokens, static_cast<int>(traffic_.requests.size())});
  const int images = static_cast<int>(
      std::min<std::int64_t>(std::int64_t{requests} * limits_.images, step_tokens / std::max(1, limits_.image_tokens)));
  working_bytes_ = costs_.working_bytes(step_tokens, requests * limits_.decode_width, images);

  const Server& server = site().server;
  const auto capacity = static_cast<double>(site().pod.device.hbm_capacity());
  const std::int64_t staging =
      limits_.host_cache_bytes > 0 ? server.staging_pages() * limits_.cache_size.of(limits_.page_tokens) : 0;
  const double share = server.has_memory_share() ? server.memory_share() * capacity : capacity - working_bytes_;
  const std::int64_t room =
      workload_.has_kv_capacity() ? workload_.kv_capacity() : std::llround(std::floor(share - weight_bytes_)) - staging;
  limits_.cache_bytes = std::max<std::int64_t>(0, room);

  const int longest = server.model_len();
  const std::int64_t most_bytes = std::max<std::int64_t>(1, limits_.cache_size.of(limits_.in_whole_pages(longest)));
  const auto text = [](auto bytes) { return format_bytes(static_cast<double>(bytes)); };
  const double beside_cache = capacity - weight_bytes_ - static_cast<double>(room + staging);
  if (room <= 0) {
    shortfall_ = {most_bytes - room,
                  fmt::format("weights of {} leave no cache within the {} that it may take of a device",
                              text(weight_bytes_), text(share))};
  } else if (most_bytes > room) {
    shortfall_ = {most_bytes - room,
                  fmt::format("a request of {} tokens needs {} of cache on a device, which has {}; allow fewer with "
                              "`max_model_len`, or try kv_cache: fp8 or more devices for a replica",
                              format_count(longest), text(most_bytes), text(room))};
  } else if (working_bytes_ > beside_cache + 1 && server.has_memory_share()) {
    shortfall_ = {std::llround(working_bytes_ - beside_cache),
                  fmt::format("a step of {} tokens needs {} on a device, where weights and cache leave {}; lower "
                              "`max_step_tokens` or `{}`",
                              format_count(step_tokens), text(working_bytes_), text(std::max(0.0, beside_cache)),
                              workload_.has_kv_capacity() ? "kv_capacity" : "server.memory_share")};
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

std::optional<int> Deployment::clients() const {
  return workload_.has_concurrency() ? std::optional(workload_.concurrency()) : std::nullopt;
}

std::unique_ptr<Cluster> Deployment::start(PodResources& resources, const Listeners& listeners) {
  return Cluster::start(resources, workload_, limits_, costs_, traffic_.requests, clients(), listeners);
}

Outcome Deployment::outcome_of(Record record) const {
  if (limits_.slot_tokens) {
    const std::int64_t slots = std::int64_t{limits_.batch} * limits_.stages;
    record.cache_peak = std::max(record.cache_peak, slots * limits_.cache_size.of(*limits_.slot_tokens));
  }
  return {std::move(record)};
}

Outcome Deployment::serve(Observer* observer, const std::function<void(double)>& progress, bool searches) {
  searches = searches && workload_.has_target();
  const double own_share = searches ? 0.1 : 1;
  Listeners listeners{observer};
  if (progress) listeners.progress = [&](double share) { progress(own_share * share); };
  Outcome outcome =
      outcome_of(run_cluster(workload_, limits_, costs_, traffic_.requests, clients(), listeners).value_or(Record()));
  if (searches) {
    outcome.highest = find_highest_rate(workload_, limits_, costs_, traffic_, [&](double share) {
      if (progress) progress(own_share + (1 - own_share) * share);
    });
  }
  outcome.events = outcome.record.events + costs_.events();
  return outcome;
}

}  // namespace podsim::serving
