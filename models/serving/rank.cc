#include "models/serving/rank.h"

#include <algorithm>
#include <utility>

namespace podsim::serving {
namespace {

template <typename List>
bool take_out(List& list, const Sequence& sequence) {
  const auto place = std::ranges::find(list, &sequence);
  if (place == list.end()) return false;
  list.erase(place);
  return true;
}

}  // namespace

void Rank::enqueue(Sequence& sequence) {
  sequence.rank = this;
  if (sequence.source != nullptr) return unfetched_.push_back(&sequence);
  waiting_.push_back(&sequence);
  waiting_tokens_ += sequence.known_tokens();
}

void Rank::remove(Sequence& sequence) {
  sequence.rank = nullptr;
  if (prefilling_ == &sequence) {
    prefilling_ = nullptr;
  } else if (sequence.source != nullptr) {
    if (!take_out(fetching_, sequence)) take_out(unfetched_, sequence);
  } else if (!take_out(decoding_, sequence) && take_out(waiting_, sequence)) {
    waiting_tokens_ -= sequence.known_tokens();
  }
}

void Rank::release_pages(Sequence& sequence) {
  pool_.share(sequence.request, sequence.computed, sequence.lease);
  pool_.release(sequence.lease);
}

int Rank::uncached_tokens(const Sequence& sequence) const {
  return sequence.known_tokens() - pool_.cached_tokens(sequence.request, sequence.known_tokens());
}

std::int64_t Rank::backlog_with(const Sequence& sequence) const {
  const int begun = prefilling_ != nullptr ? prefilling_->known_tokens() - prefilling_->computed : 0;
  return waiting_tokens_ + begun + uncached_tokens(sequence);
}

// In a pipeline each step takes an even share of the sequences, and they take turns.
void Rank::add_decodes(RankBatch& batch) {
  const auto count = static_cast<int>(decoding_.size());
  const int width = limits_.decode_width;
  int room = std::min({limits_.batch, limits_.step_tokens / width, (count + limits_.stages - 1) / limits_.stages});
  std::size_t next = limits_.stages > 1 ? next_to_decode_ : 0;
  for (int seen = 0; seen < count && room > 0; ++seen, ++next) {
    if (next >= decoding_.size()) next = 0;
    Sequence& sequence = *decoding_[next];
    if (sequence.steps_under_way > 0) continue;
    const int keys = sequence.computed + width;
    const int kept = std::min(keys, sequence.final_tokens());
    if (!pool_.grow(sequence.lease, kept) && !make_room(sequence, kept)) break;
    batch.decodes.push_back({&sequence, width, keys});
    ++sequence.steps_under_way;
    --room;
  }
  next_to_decode_ = next;
  batch.decode_tokens = static_cast<int>(batch.decodes.size()) * width;
}

// Preempts the newest sequences. Each loses its pages, and is the first to be computed again.
bool Rank::make_room(Sequence& sequence, int tokens) {
  do {
    Sequence& newest = prefilling_ != nullptr ? *prefilling_ : *decoding_.back();
    if (newest.steps_under_way > 0) return false;
    if (std::exchange(prefilling_, nullptr) == nullptr) decoding_.pop_back();
    release_pages(newest);
    waiting_.push_front(&newest);
    waiting_tokens_ += newest.known_tokens();
    ++preemptions_;
    if (&newest == &sequence) return false;
  } while (!pool_.grow(sequence.lease, tokens));
  return true;
}

// In a pipeline a step admits no more than an even share of the requests and of the cache. Those that come at one
// instant would otherwise stay in one step for good, and leave the other stages idle.
void Rank::add_prompts(RankBatch& batch, bool admits_more) {
  const std::int64_t bytes_before = pool_.bytes_in_use();
  const auto has_its_share = [&] {
    return !batch.prompts.empty() && (std::ssize(batch.prompts) * limits_.stages >= requests() ||
                                      pool_.bytes_in_use() - bytes_before >= limits_.cache_bytes / limits_.stages);
  };
  while (batch.tokens() < limits_.step_tokens && batch.requests() < limits_.batch) {
    if (prefilling_ == nullptr && !(admits_more && !has_its_share() && admit_prompt(batch))) return;
    Sequence& sequence = *prefilling_;
    const int tokens = piece_of(sequence, limits_.step_tokens - batch.tokens());
    if (tokens == 0) return;
    batch.images -= images_within(sequence);
    sequence.computed += tokens;
    batch.images += images_within(sequence);
    ++sequence.steps_under_way;
    pool_.share(sequence.request, sequence.computed, sequence.lease);
    batch.prompts.push_back({&sequence, tokens, sequence.computed});
    batch.prompt_tokens += tokens;
    if (sequence.computed == sequence.known_tokens()) decoding_.push_back(std::exchange(prefilling_, nullptr));
  }
}

// The whole images among the tokens that are computed.
int Rank::images_within(const Sequence& sequence) const {
  if (limits_.images == 0) return 0;
  const int first = sequence.request.input_tokens - limits_.images * limits_.image_tokens;
  return std::clamp((sequence.computed - first) / limits_.image_tokens, 0, limits_.images);
}

// The most of a prompt that may go into a step with so much room.
int Rank::piece_of(const Sequence& sequence, int room) const {
  if (const int left = sequence.known_tokens() - sequence.computed; left <= room) return left;
  if (!limits_.cuts_prompts) return 0;
  const int of_images = limits_.images * limits_.image_tokens;
  const int into_images = sequence.computed + room - (sequence.request.input_tokens - of_images);
  return into_images > 0 && into_images < of_images ? std::max(0, room - into_images % limits_.image_tokens) : room;
}

bool Rank::admit(Sequence& sequence) {
  if (running() / limits_.stages >= limits_.batch) return false;
  const int to_come = sequence.request.output_tokens - sequence.generated;
  const int tokens = sequence.known_tokens() + static_cast<int>(limits_.reserved_output * to_come);
  return pool_.admit(sequence.request, sequence.known_tokens(), limits_.slot_tokens.value_or(tokens), sequence.lease);
}

bool Rank::admit_prompt(RankBatch& batch) {
  if (waiting_.empty()) return false;
  Sequence& sequence = *waiting_.front();
  if (batch.prompt_tokens > 0 && limits_.prefill_tokens != Limits::kNone &&
      uncached_tokens(sequence) > limits_.prefill_tokens - batch.prompt_tokens)
    return false;
  if (!admit(sequence)) return false;
  waiting_.pop_front();
  waiting_tokens_ -= sequence.known_tokens();
  sequence.computed = sequence.lease.shared_tokens;
  batch.loaded_bytes += sequence.lease.loaded_bytes;
  if (!std::exchange(sequence.has_begun, true)) {
    sequence.times.reused_tokens = sequence.computed;
    sequence.times.replica = replica_;
  }
  prefilling_ = &sequence;
  return true;
}

// Preempted sequences go before any transfer.
Sequence* Rank::admit_transfer() {
  if (unfetched_.empty() || !waiting_.empty() || !admit(*unfetched_.front())) return nullptr;
  fetching_.push_back(unfetched_.front());
  unfetched_.pop_front();
  return fetching_.back();
}

void Rank::land(Sequence& sequence) {
  take_out(fetching_, sequence);
  decoding_.push_back(&sequence);
}

}  // namespace podsim::serving
