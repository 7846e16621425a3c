#include "models/serving/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "engine/base/quantity.h"
#include "models/stacks/stacks.h"
#include "models/workloads/transformer/vision_tower.h"

namespace podsim::serving {
namespace {

constexpr int kUsualStepTokens = 2048;
constexpr int kUsualPrefillTokens = 8192;

// A request that stalls for this many tokens' time misses the target, however fast its other tokens come.
constexpr double kTokensInStall = 20;

bool has_host_cache(const ServingWorkload& workload) {
  return workload.host_cache() > 0 || workload.host_cache_pages() > 0;
}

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

// A stack that has no server of its own serves as vLLM does. An ideal system takes only its policies.
Server given_server(const ServingWorkload& workload, const Pod& pod) {
  Server server = pod.stack.server();
  if (!pod.stack.has_server()) {
    Notices unheard;
    const Server usual = stack_on(default_serving_stack(), pod.device.chip(), unheard).server();
    if (!pod.device.ideal()) server = usual;
    server.set_scheduler(usual.scheduler());
    server.set_max_step_tokens(usual.max_step_tokens());
    server.set_prefix_cache(usual.prefix_cache());
  }
  server.MergeFrom(workload.server());
  return server;
}

// Servers leave it off for recurrent layers, since a state can only be resumed where it was saved.
void complete_prefix_cache(ServingWorkload& workload, const Server& server, const Architecture& model,
                           Notices& notices) {
  const bool has_state = model.has_delta_net() || model.has_mamba();
  const bool is_asked = workload.has_shared_prefix() || workload.has_conversation() || has_host_cache(workload);
  if (!workload.has_prefix_cache()) {
    workload.set_prefix_cache(is_asked || (!has_state && !model.encoder() &&
                                           (server.prefix_cache() || workload.router() == ServingWorkload::PREFIX)));
  }
  notices.no_effect(has_host_cache(workload) && !workload.prefix_cache(), "host_cache", "without `prefix_cache`");
  if (has_state && workload.prefix_cache()) {
    notices.warn("assumed_recurrent_prefix",
                 "a cached prefix is taken to hold the recurrent state at each of its blocks, in no further memory");
  }
}

void check_output(const ServingWorkload& workload, const Architecture& model) {
  if (model.encoder() && !only_embeds(workload)) {
    throw InputError("output_tokens", fmt::format("{} is an encoder, and generates nothing", model.name()),
                     "give `output_tokens: 0`");
  }
  for (const auto& [is_given, field] :
       {std::pair(workload.prefill_replicas() > 0, "prefill_replicas"), {workload.has_speculation(), "speculation"}}) {
    if (is_given && only_embeds(workload))
      throw InputError(field, "no request has an output to decode", "leave this out");
  }
  if (model.encoder() && workload.prefix_cache())
    throw InputError("prefix_cache", "an encoder keeps no cache",
                     "leave out `prefix_cache`, `shared_prefix`, `conversation` and `host_cache`");
}

// vLLM does not start unless a step has room for what it must take whole.
void check_budget(const ServingWorkload& workload, const Architecture& model, const Traffic& traffic) {
  const int whole = model.encoder()                  ? traffic.longest_request()
                    : workload.choice().images() > 0 ? tokens_of_image(model.vision())
                                                     : 0;
  if (!workload.has_max_step_tokens() || workload.max_step_tokens() >= whole) return;
  throw InputError(
      "max_step_tokens",
      fmt::format("a step of {} tokens has no room for {}, which cannot be cut", workload.max_step_tokens(),
                  model.encoder() ? "an encoder's longest prompt" : "an image"),
      fmt::format("give `max_step_tokens` of {} or more", whole));
}

// Up to 8,192 tokens, a request has about 16 pages. Beyond that, pages are as small as the page table allows.
// tpu-inference 0.32.0: layers/vllm/backends/flash_attn.py and flash_attn_mla.py.
int page_tokens_of_vllm(const Server& server, int max_batch, const Architecture& model) {
  if (model.kv_rank() > 0) return 1024;
  const auto power_of_two = [](int least) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(least))); };
  const int length = server.model_len();
  const int most_pages = std::max(1, server.page_table_entries() / max_batch);
  return std::max(length > 8192 ? 16 : std::clamp(power_of_two(length) / 16, 16, 256),
                  power_of_two((length + most_pages - 1) / most_pages));
}

}  // namespace

void complete_serving(ServingWorkload& workload, const Architecture& model, const Pod& pod, const Placement& placement,
                      Notices& notices) {
  if (workload.has_speculation() && !workload.speculation().has_tokens())
    throw InputError("speculation", "`tokens` is missing", "give the drafts of one step, such as 3");
  const Server server = given_server(workload, pod);
  complete_budgets(workload, server, notices);
  check_replicas(workload, pod, placement, notices);
  complete_prefix_cache(workload, server, model, notices);
  check_output(workload, model);
  if (workload.target().has_per_token() && !workload.target().has_token_gap())
    workload.mutable_target()->set_token_gap(kTokensInStall * workload.target().per_token());
  if (workload.has_host_cache() && workload.has_host_cache_pages())
    throw InputError("host_cache", "the host's cache has two sizes", "give `host_cache` or `host_cache_pages`");
  if (has_host_cache(workload) && pod.device.rate_from_host() == 0) {
    throw InputError("host_cache", fmt::format("{} has no link to a host", pod.device.chip().name()),
                     "give its `pcie_bandwidth` in `system.override`");
  }
  notices.no_effect(!workload.choice().flash_attention(), "flash_attention", "in serving, whose attention is paged");
}

Server server_of(const ServingWorkload& workload, const Architecture& model, std::optional<int> published_length,
                 const Traffic& traffic, const Pod& pod, Notices& notices) {
  check_budget(workload, model, traffic);
  Server server = given_server(workload, pod);
  const int longest = traffic.longest_request();
  const int usual = std::min(server.model_len(), published_length.value_or(INT32_MAX));
  server.set_model_len(workload.has_max_model_len() ? workload.max_model_len()
                                                    : std::max(usual, traffic.length_to_allow()));
  if (longest > server.model_len()) {
    throw InputError("max_model_len",
                     fmt::format("the server would refuse a request of {} tokens, with its answer, since it allows {}",
                                 format_count(longest), format_count(server.model_len())),
                     fmt::format("give {} or more, or shorter requests", longest));
  }
  if (published_length && server.model_len() > *published_length) {
    notices.warn("longer_than_published",
                 fmt::format("the server allows {} tokens, but the model was published for {}",
                             format_count(server.model_len()), format_count(*published_length)));
  }
  if (!workload.has_max_model_len() && !only_embeds(workload) && server.has_decode_block_bytes() &&
      2 * longest <= server.model_len()) {
    notices.warn("assumed_model_len",
                 fmt::format("without `max_model_len`, decoding works in blocks of up to {} tokens, as vLLM would by "
                             "default. No request has over {}, and a server that is told so can be much faster",
                             format_count(server.model_len()), format_count(longest)));
  }
  if (server.has_page_table_entries() && !server.has_page_tokens())
    server.set_page_tokens(
        page_tokens_of_vllm(server, std::min(workload.max_batch(), server.page_table_entries()), model));
  return server;
}

}  // namespace podsim::serving
