#include "scenarios/setup/serving_input.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/notices.h"
#include "engine/base/quantity.h"
#include "models/serving/serve.h"
#include "scenarios/input/request_log.h"
#include "scenarios/setup/model_choice.h"

namespace podsim {
namespace {

constexpr int kUsualRequests = 1000;
constexpr std::int64_t kMostServedTokens = 10'000'000'000;

serving::Traffic drawn_traffic(ServingWorkload& work) {
  if (!work.has_requests_per_s() && !work.has_concurrency())
    throw InputError("", "the arrivals must be given", "give one of `requests_per_s`, `concurrency` and `path`");
  if (!work.has_input_tokens() || !work.has_output_tokens())
    throw InputError("", "the requests have no lengths", "give `input_tokens` and `output_tokens`");
  if (!work.has_requests()) work.set_requests(kUsualRequests);
  if (work.shared_prefix().tokens() > work.input_tokens() * (1 + work.length_spread())) {
    throw InputError("shared_prefix.tokens", "the prefix is longer than any prompt",
                     "count the prefix among the `input_tokens`");
  }
  return serving::draw_requests(work.requests(), work.input_tokens(), work.output_tokens(), work.length_spread(),
                                work.seed());
}

// A log without times arrives as the scenario says, or else as its benchmark was run.
void choose_arrivals(ServingWorkload& work, const RequestLog& log, Notices& notices) {
  if (work.has_concurrency() && log.has_times)
    notices.warn("arrivals_ignored", "with `concurrency`, the log gives only the lengths");
  if (log.has_times || work.has_requests_per_s() || work.has_concurrency()) return;
  if (log.requests_per_s) {
    work.set_requests_per_s(*log.requests_per_s);
    if (log.concurrency)
      notices.warn("concurrency_ignored", "the benchmark's rate is kept, but not its `max_concurrency`");
  } else if (log.concurrency) {
    work.set_concurrency(std::min(*log.concurrency, static_cast<int>(log.entries.size())));
  } else {
    throw InputError("path", "the log has no column of times",
                     "give `requests_per_s` or `concurrency` too, or name the column arrival_s");
  }
}

serving::Traffic logged_traffic(ServingWorkload& work, InputFiles& files, Notices& notices) {
  if (work.has_input_tokens() || work.has_output_tokens() || work.has_length_spread())
    throw InputError("path", "the log already gives the lengths", "leave out the token counts and `length_spread`");
  const auto log = files.parse_once(fmt::format("{} {}", work.requests(), work.path()), [&] {
    const std::string text = within("path", [&] { return files.read_text(work.path(), kLargestTrace); });
    return read_request_log(text, files.locate(work.path()).string(),
                            work.has_requests() ? std::optional(work.requests()) : std::nullopt);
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
  const double scale = keeps_times || span == 0 ? 1 : to_seconds(kTimeLimit) / 2 / span;
  serving::Traffic traffic{.prefix_ids = {log, &log->prefix_ids},
                           .has_logged_times = span > 0 && !work.has_concurrency()};
  traffic.requests.reserve(entries.size());
  for (const RequestLog::Entry& entry : entries) {
    traffic.requests.push_back(
        {to_duration(entry.seconds * scale), entry.input_tokens, entry.output_tokens,
         std::min(entry.input_tokens, static_cast<int>(entry.prefix_ids) * serving::kPrefixBlockTokens),
         std::span(log->prefix_ids).subspan(entry.first_prefix_id, entry.prefix_ids)});
  }
  return traffic;
}

serving::Traffic traffic_of(ServingWorkload& work, InputFiles& files, Notices& notices) {
  if (work.has_requests_per_s() && work.has_concurrency())
    throw InputError("", "the arrivals must be given once", "give `requests_per_s` or `concurrency`");
  serving::Traffic traffic = work.has_path() ? logged_traffic(work, files, notices) : drawn_traffic(work);
  if (work.has_shared_prefix())
    serving::share_prefixes(traffic, work.shared_prefix().tokens(), work.shared_prefix().groups(), work.seed());
  if (work.has_requests_per_s())
    within("requests_per_s", [&] { serving::set_rate(traffic, work.requests_per_s(), work.seed()); });
  return traffic;
}

// Each token that is decoded, and each piece of a prompt, is simulated.
void check_size(const ServingWorkload& work, const serving::Traffic& traffic) {
  std::int64_t pieces = 0;
  for (const serving::Request& request : traffic.requests)
    pieces += request.output_tokens + (work.has_max_step_tokens() ? request.input_tokens / work.max_step_tokens() : 0);
  if (pieces <= kMostServedTokens) return;
  throw InputError("requests",
                   fmt::format("{} output tokens and pieces of prompts pass the limit of {}", format_count(pieces),
                               format_count(kMostServedTokens)),
                   "give fewer requests");
}

}  // namespace

LoweredWorkload lower_serving(ServingWorkload work, const std::string& field, const FrontEndInput& input) {
  PlacedModel placed =
      place_model(decode_step_of(work.choice()), field, input.mesh_spec(), input.pod, input.files, input.notices);
  *work.mutable_choice() = placed.work.choice();
  LoweredWorkload lowered;
  within(field, [&] {
    const bool chose_prefix_cache = work.has_prefix_cache();
    const bool has_state = placed.model.has_delta_net() || placed.model.has_mamba();
    // Servers leave the prefix cache off for these, since a state can only be resumed where it was saved.
    if (has_state && !chose_prefix_cache && !work.has_shared_prefix()) work.set_prefix_cache(false);
    serving::complete_serving(work, input.pod, placed.placement, input.notices);
    if (has_state && work.prefix_cache())
      input.notices.warn(
          "assumed_recurrent_prefix",
          "a cached prefix is taken to hold the recurrent state at each of its blocks, in no further memory");
    lowered.traffic = traffic_of(work, input.files, input.notices);
    check_size(work, lowered.traffic);
    if (!chose_prefix_cache && !work.prefix_cache() && lowered.traffic.requests.front().prefix_tokens > 0)
      input.notices.warn("prefixes_not_cached",
                         "the log's prefixes are computed anew each time; `prefix_cache: true` reuses them");
    if (!work.speculation().has_draft()) return;
    lowered.draft = within("speculation.draft", [&] {
      return read_draft_model(work.speculation().draft(), placed.model, input.files, input.notices);
    });
  });
  *lowered.completed.emplace().mutable_serving() = std::move(work);
  return with_model(std::move(lowered), std::move(placed));
}

}  // namespace podsim
