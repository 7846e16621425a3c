#include "models/serving/costs/step_costs.h"

#include <algorithm>

namespace podsim::serving {
namespace {

// Buckets double, but grow by at most `gap`.
int bucket_for(int count, int least, int gap) {
  int bucket = least;
  while (bucket < count && bucket <= gap) bucket *= 2;
  return bucket >= count ? bucket : bucket + (count - bucket + gap - 1) / gap * gap;
}

}  // namespace

StepCosts::StepCosts(const Site& site, const ServingWorkload& workload, const Models& models, Notices& notices)
    : site_(site),
      server_(site.server),
      mixes_prompts_(workload.scheduler() == Server::CHUNKED),
      samples_(!workload.has_output_tokens() || workload.output_tokens() > 0),
      last_bucket_(site.server.pads_to_budget() && workload.has_max_step_tokens() ? workload.max_step_tokens()
                                                                                  : Limits::kNone),
      logit_bytes_(models.served.vocab() * bytes_per_element(F32)),
      served_(site, models.served, workload.choice(), samples_, notices) {
  if (!models.draft) return;

  try {
    draft_.emplace(site, models.draft->model, models.draft->choice, true, notices);
  } catch (const InputError& error) {
    throw InputError("speculation.draft", std::string("the draft runs on the same mesh, but ") + error.what(),
                     error.hint());
  }
}

const Health& StepCosts::health_at(Duration time) {
  const Layout held = faults_held_at(site_.whole_system().layout, time);
  return healths_.try_emplace(held.SerializeAsString(), site_, held).first->second;
}

int StepCosts::padded_tokens(int tokens) const {
  if (!server_.has_least_token_bucket()) return tokens;
  const int gap = server_.has_bucket_gap() ? server_.bucket_gap() : Limits::kNone;
  return std::min(bucket_for(tokens, server_.least_token_bucket(), gap), std::max(tokens, last_bucket_));
}

int StepCosts::padded_requests(int requests, const Limits& limits) const {
  if (!server_.has_least_request_bucket()) return requests;
  return std::min(bucket_for(requests, server_.least_request_bucket(), Limits::kNone), limits.batch);
}

std::span<const RankBatch> StepCosts::with_all_slots(std::span<const RankBatch> ranks, const Limits& limits,
                                                     int slot_tokens) {
  slots_.assign(ranks.begin(), ranks.end());
  for (RankBatch& rank : slots_) {
    rank.decodes.assign(limits.batch, {nullptr, limits.decode_width, std::max(slot_tokens, limits.decode_width)});
    rank.decode_tokens = limits.batch * limits.decode_width;
  }
  return slots_;
}

std::span<const RankBatch> StepCosts::with_one_draft_each(std::span<const RankBatch> ranks) {
  drafts_.resize(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    drafts_[i].decodes = ranks[i].decodes;
    for (Piece& piece : drafts_[i].decodes) piece.queries = 1;
    drafts_[i].decode_tokens = drafts_[i].requests();
  }
  return drafts_;
}

double StepCosts::price(std::span<const RankBatch> ranks, const Limits& limits, const Health& health, int replica,
                        bool follows_a_step, std::span<StepCost> stages) {
  int all_requests = 0;
  std::int64_t loaded_bytes = 0;
  bool has_decodes = false;
  for (const RankBatch& rank : ranks) {
    all_requests += rank.requests();
    loaded_bytes = std::max(loaded_bytes, rank.loaded_bytes);
    has_decodes = has_decodes || !rank.decodes.empty();
  }
  if (limits.slot_tokens && has_decodes) ranks = with_all_slots(ranks, limits, *limits.slot_tokens);
  int tokens = 0;
  int requests = 0;
  int decodes = 0;
  for (const RankBatch& rank : ranks) {
    tokens = std::max(tokens, rank.tokens());
    requests = std::max(requests, rank.requests());
    decodes = std::max(decodes, static_cast<int>(rank.decodes.size()));
  }

  // A program that only decodes is compiled for a number of requests, and any other for a number of tokens.
  const int drafts = limits.decode_width - 1;
  requests = padded_requests(requests, limits);
  tokens = has_decodes && !mixes_prompts_ ? requests * limits.decode_width : padded_tokens(tokens);
  std::fill(stages.begin(), stages.end(), StepCost());
  double prompt_seconds = served_.add_pass({ranks, tokens, requests + drafts * decodes}, health, replica, 1, stages);

  // The draft model follows the same tokens, which gives the first draft. Each further one takes a pass of its own.
  if (draft_) prompt_seconds += draft_->add_pass({ranks, tokens, requests}, health, replica, 1, stages);
  if (draft_ && has_decodes && drafts > 1) {
    const int padded = padded_requests(decodes, limits);
    draft_->add_pass({with_one_draft_each(ranks), padded, padded}, health, replica, drafts - 1, stages);
  }
  const DeviceModel& device = site_.pod.device;
  if (loaded_bytes > 0) {  // The step waits for them, as in vLLM's connector.
    const double loading = static_cast<double>(loaded_bytes) / device.rate_from_host();
    stages.front().seconds += loading;
    prompt_seconds += loading;
  }
  double seconds = 0;
  for (const StepCost& stage : stages) seconds += stage.seconds;

  const double reading =
      server_.sampling_passes() * (requests + drafts * decodes) * logit_bytes_ / device.hbm_bandwidth();
  if (samples_)
    stages.back().add(
        {.seconds = server_.sampling_time() + reading / device.calibration().hbm_efficiency(), .hbm = reading});
  const double host = server_.host_time() + server_.host_time_per_request() * all_requests;
  double& first = stages.front().seconds;
  first = server_.overlap_host() && follows_a_step ? std::max(host, first) : host + first;
  return prompt_seconds / seconds;
}

double StepCosts::weight_bytes() const { return served_.weight_bytes() + (draft_ ? draft_->weight_bytes() : 0); }

double StepCosts::working_bytes(int tokens, int sampled, int images) const {
  const int padded = padded_tokens(tokens);
  return std::max(served_.working_bytes(padded, sampled, images),
                  draft_ ? draft_->working_bytes(padded, sampled, 0) : 0);
}

CacheSize StepCosts::cache_size() const {
  CacheSize size;
  served_.add_cache_to(size);
  if (draft_) draft_->add_cache_to(size);
  return size;
}

}  // namespace podsim::serving
