#include "models/rl/samples.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <set>

#include "engine/base/errors.h"
#include "models/workloads/transformer/resolve_step.h"

namespace podsim::rl {
namespace {

constexpr std::int64_t kMostSamples = 10'000'000;

void check_lengths(const RlWorkload& work) {
  for (const auto& [is_given, field] : {std::pair(work.has_prompts(), "prompts"),
                                        {work.has_input_tokens(), "input_tokens"},
                                        {work.has_output_tokens(), "output_tokens"}}) {
    if (!is_given)
      throw InputError("", fmt::format("`{}` is missing", field), "give `prompts`, `input_tokens` and `output_tokens`");
  }
  if (std::int64_t{work.prompts()} * work.generations() > kMostSamples)
    throw InputError("prompts", "a step passes the limit of 10,000,000 samples", "give fewer prompts or generations");
  if (work.has_sampler_calls() && work.prompts() % work.sampler_calls() != 0) {
    throw InputError("sampler_calls",
                     fmt::format("{} prompts do not divide into {} calls", work.prompts(), work.sampler_calls()),
                     "give a divisor of `prompts`");
  }
}

}  // namespace

serving::Traffic draw_samples(const RlWorkload& work) {
  check_lengths(work);
  ServingWorkload lengths;
  lengths.set_input_tokens(work.input_tokens());
  lengths.set_output_tokens(work.output_tokens());
  lengths.set_length_distribution(work.length_distribution());
  if (work.has_length_spread()) lengths.set_length_spread(work.length_spread());
  if (work.has_max_output_tokens()) lengths.set_max_output_tokens(work.max_output_tokens());
  lengths.set_seed(work.seed());
  serving::check_spread(lengths);
  serving::Traffic samples = serving::draw_requests(lengths, work.prompts() * work.generations());

  auto ids = std::make_shared<std::vector<std::uint64_t>>(work.prompts());
  std::iota(ids->begin(), ids->end(), 0);
  const std::size_t of_call = samples.requests.size() / std::max(1, work.sampler_calls());
  for (std::size_t i = 0; i < samples.requests.size(); ++i) {
    serving::Request& request = samples.requests[i];
    request.input_tokens = request.prefix_tokens = work.input_tokens();
    request.prefix_ids = std::span(*ids).subspan(i / work.generations(), 1);
    request.waits_for_earlier = i > 0 && i % of_call == 0;
  }
  samples.prefix_ids = std::move(ids);
  samples.longest_possible = work.input_tokens() + longest_allowed_answer(work, samples);
  return samples;
}

int longest_allowed_answer(const RlWorkload& work, const serving::Traffic& samples) {
  if (work.has_max_output_tokens()) return work.max_output_tokens();
  if (work.length_distribution() == ServingWorkload::UNIFORM)
    return static_cast<int>(std::ceil(work.output_tokens() * (1 + work.length_spread())));
  return samples.longest_request() - work.input_tokens();
}

std::int64_t trainer_batch(const RlWorkload& work, const serving::Traffic& samples, const TransformerWorkload& step,
                           const Placement& placement, const Pod& pod) {
  if (!work.packing()) return std::ssize(samples.requests);
  const std::int64_t ways = std::int64_t{mesh_of(step, placement, pod.stack).ways(axes::kBatch)} * step.microbatches();
  return (packed_sequences(samples, step.sequence()) + ways - 1) / ways * ways;
}

std::int64_t packed_sequences(const serving::Traffic& samples, int sequence) {
  // No sample is cut, so each goes to the fullest sequence that has room for it.
  std::multiset<int> room;
  for (const serving::Request& request : samples.requests) {
    const int tokens = request.input_tokens + request.output_tokens;
    const auto fullest = room.lower_bound(tokens);
    room.insert((fullest == room.end() ? sequence : room.extract(fullest).value()) - tokens);
  }
  return std::ssize(room);
}

double tokens_of(const serving::Traffic& samples) {
  double tokens = 0;
  for (const serving::Request& request : samples.requests) tokens += request.input_tokens + request.output_tokens;
  return tokens;
}

}  // namespace podsim::rl
