#include "scenarios/setup/serving_input.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/check.h"
#include "engine/base/notices.h"
#include "engine/base/quantity.h"
#include "models/serving/settings.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/vision_tower.h"
#include "scenarios/input/launch/vllm/facts.h"
#include "scenarios/input/request_logs/request_log.h"
#include "scenarios/setup/model_choice.h"

namespace podsim {
namespace {

constexpr int kUsualRequests = 1000;
constexpr std::int64_t kTokensForABlock = 10;  // A prefix block takes as long to simulate as this many tokens.
constexpr std::int64_t kMostServedTokens = 10'000'000'000;

serving::Traffic drawn_traffic(ServingWorkload& work, int image_tokens) {
  if (!work.has_requests_per_s() && !work.has_concurrency())
    throw InputError("", "the arrivals must be given", "give one of `requests_per_s`, `concurrency` and `path`");
  if (!work.has_input_tokens() || !work.has_output_tokens())
    throw InputError("", "the requests have no lengths", "give `input_tokens` and `output_tokens`");
  if (!work.has_requests()) work.set_requests(kUsualRequests);
  const bool is_uniform = work.length_distribution() == ServingWorkload::UNIFORM;
  serving::check_spread(work);
  if (is_uniform && work.shared_prefix().tokens() > work.input_tokens() * (1 + work.length_spread())) {
    throw InputError("shared_prefix.tokens", "the prefix is longer than any prompt",
                     "count the prefix among the `input_tokens`");
  }
  if (image_tokens > 0 && work.input_tokens() - work.shared_prefix().tokens() < image_tokens) {
    throw InputError("input_tokens", fmt::format("a prompt has no room for its images' {} tokens", image_tokens),
                     "count them among the `input_tokens`, after any shared prefix");
  }
  return serving::draw_requests(work, work.requests(), image_tokens);
}

// If a log has no times, arrivals follow the scenario, or else the settings of the log's benchmark.
void choose_arrivals(ServingWorkload& work, const RequestLog& log, Notices& notices) {
  if (work.has_concurrency() && !work.has_requests_per_s() && log.has_times)
    notices.warn("arrivals_ignored", "with `concurrency`, the log gives only the lengths");
  if (log.has_times || work.has_requests_per_s() || work.has_concurrency()) return;
  if (log.load.ByteSizeLong() == 0) {
    throw InputError("path", "the log does not say when its requests or conversations begin",
                     "give `requests_per_s` or `concurrency` too, or name a column of times arrival_s");
  }
  ServingWorkload own = log.load;
  if (own.has_concurrency()) own.set_concurrency(std::min(own.concurrency(), static_cast<int>(log.entries.size())));
  own.MergeFrom(work);
  work = std::move(own);
}

serving::Traffic logged_traffic(ServingWorkload& work, InputFiles& files, Notices& notices) {
  if (work.has_input_tokens() || work.output_tokens() > 0 || work.has_length_spread() || work.has_length_distribution())
    throw InputError("path", "the log already gives the lengths", "leave out the token counts and their spread");
  if (work.has_conversation())
    throw InputError("conversation", "a log's requests cannot be made into turns",
                     "give `input_tokens` and `output_tokens` in place of `path`");
  const auto log =
      files.parse_once(fmt::format("{} {} {}", work.requests(), serving::only_embeds(work), work.path()), [&] {
        const std::string text = within("path", [&] { return files.read_text(work.path(), kLargestTrace); });
        return read_request_log(text, files.locate(work.path()).string(),
                                work.has_requests() ? std::optional(work.requests()) : std::nullopt,
                                !serving::only_embeds(work));
      });
  for (const std::string& assumption : log->assumptions) notices.warn("request_log", assumption);
  choose_arrivals(work, *log, notices);
  if (work.has_shared_prefix() && !log->prefix_ids.empty())
    throw InputError("shared_prefix", "the log brings its own prefixes", "leave this out");

  std::vector<RequestLog::Entry> entries = log->entries;
  std::ranges::stable_sort(entries, {}, &RequestLog::Entry::seconds);
  const double span = entries.back().seconds;
  const bool keeps_times = !work.has_concurrency() && !work.has_requests_per_s();
  if (keeps_times && span > to_seconds(kTimeLimit)) {
    throw InputError("path", fmt::format("the log spans {}, which is past the limit of 100 days", format_seconds(span)),
                     "give `requests` to take its start, or `requests_per_s` to rescale it");
  }
  // Times that are to be rescaled need only keep their proportions.
  const bool is_rescaled = span > 0 && work.has_requests_per_s();
  const double scale = keeps_times ? 1 : is_rescaled ? to_seconds(kTimeLimit) / 2 / span : 0;
  serving::Traffic traffic{.prefix_ids = {log, &log->prefix_ids}, .has_logged_times = span * scale > 0};
  traffic.requests.reserve(entries.size());
  for (const RequestLog::Entry& entry : entries) {
    traffic.requests.push_back(
        {.arrival = to_duration(entry.seconds * scale),
         .input_tokens = entry.input_tokens,
         .output_tokens = work.has_max_output_tokens() ? std::min(entry.output_tokens, work.max_output_tokens())
                                                       : entry.output_tokens,
         .prefix_tokens =
             static_cast<int>(std::min<std::size_t>(entry.input_tokens, entry.prefix_ids * log->block_tokens)),
         .prefix_ids = std::span(log->prefix_ids).subspan(entry.first_prefix_id, entry.prefix_ids),
         .block_tokens = log->block_tokens,
         .pause = entry.pause ? std::optional(to_duration(*entry.pause)) : std::nullopt});
  }
  return traffic;
}

serving::Traffic traffic_of(ServingWorkload& work, int image_tokens, InputFiles& files, Notices& notices) {
  serving::Traffic traffic = work.has_path() ? logged_traffic(work, files, notices) : drawn_traffic(work, image_tokens);
  if (const int least = std::ranges::min(traffic.requests, {}, &serving::Request::input_tokens).input_tokens;
      least < image_tokens) {
    throw InputError("images", fmt::format("they take {} tokens, and a prompt of the log has {}", image_tokens, least),
                     "count their tokens in the log's lengths");
  }
  serving::share_prefixes(work, traffic);
  if (work.has_requests_per_s()) within("requests_per_s", [&] { serving::set_arrivals(work, traffic); });
  const bool draws_times = work.has_requests_per_s() && !traffic.has_logged_times;
  notices.no_effect(work.has_burstiness() && !draws_times, "burstiness", "unless times are drawn at `requests_per_s`");
  notices.no_effect(work.has_ramp() && !draws_times, "ramp", "unless times are drawn at `requests_per_s`");
  return traffic;
}

// Each token that is decoded, each piece of a prompt and each block of a prefix is simulated.
void check_size(const ServingWorkload& work, const serving::Traffic& traffic) {
  std::int64_t pieces = 0;
  for (const serving::Request& request : traffic.requests) {
    pieces += request.output_tokens + (work.has_max_step_tokens() ? request.input_tokens / work.max_step_tokens() : 0) +
              kTokensForABlock * (request.shareable(request.input_tokens) / request.block_tokens);
  }
  if (pieces <= kMostServedTokens) return;
  throw InputError("requests",
                   fmt::format("{} output tokens and pieces of prompts pass the limit of {}", format_count(pieces),
                               format_count(kMostServedTokens)),
                   "give fewer requests");
}

template <typename Value>
const Value& present(const std::optional<Value>& value) {
  if (!value) fail_invariant("a lowered server has a workload, a model and a placement");
  return *value;
}

}  // namespace

PreparedServer::PreparedServer(const LoweredWorkload& lowered, const Pod& pod, const RunOptions& options,
                               const Pod* system, const PlacedJob* job, Notices& notices)
    : site_{pod,
            present(lowered.placement),
            options,
            serving::ReplicaLayout(present(lowered.placement), pod.fabric.devices(),
                                   present(lowered.completed).serving().choice()),
            lowered.server,
            system,
            job},
      deployment_(site_, present(lowered.completed).serving(), {present(lowered.model), lowered.draft}, lowered.traffic,
                  notices),
      parameters_(count_parameters(present(lowered.model), deployment_.workload().choice())) {}

int longest_request_of(ServingWorkload work, InputFiles& files) {
  Notices unheard;
  return traffic_of(work, 0, files, unheard).length_to_allow();
}

LoweredWorkload lower_serving(ServingWorkload work, const std::string& field, const FrontEndInput& input,
                              const serving::Traffic* given) {
  PlacedModel placed =
      place_model(decode_step_of(work.choice()), field, input.mesh_spec(), input.pod, input.files, input.notices);
  *work.mutable_choice() = placed.work.choice();
  LoweredWorkload lowered;
  within(field, [&] {
    const bool chose_prefix_cache = work.has_prefix_cache();
    serving::complete_serving(work, placed.model, input.pod, placed.placement, input.notices);
    const std::int64_t of_images = std::int64_t{work.choice().images()} * tokens_of_image(placed.model.vision());
    lowered.traffic = given != nullptr
                          ? *given
                          : traffic_of(work, static_cast<int>(std::min<std::int64_t>(of_images, INT32_MAX)),
                                       input.files, input.notices);
    check_size(work, lowered.traffic);
    lowered.server = serving::server_of(work, placed.model, vllm::published_length(work.choice().model(), input.files),
                                        lowered.traffic, input.pod, input.notices);
    if (!chose_prefix_cache && !work.prefix_cache() && lowered.traffic.requests.front().prefix_tokens > 0)
      input.notices.warn("prefixes_not_cached",
                         "the log's prefixes are computed anew each time; `prefix_cache: true` reuses them");
    if (!work.speculation().has_draft()) return;
    lowered.draft = within("speculation.draft", [&] {
      return read_draft_model(*work.mutable_speculation()->mutable_draft(), placed, input.files, input.notices);
    });
  });
  *lowered.completed.emplace().mutable_serving() = std::move(work);
  return with_model(std::move(lowered), std::move(placed));
}

}  // namespace podsim
