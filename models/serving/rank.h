#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "models/serving/sequence.h"

namespace podsim::serving {

// One rank of attention's data parallelism: its queue, its running sequences and their cache. A scheduler decides in
// which order it fills a step.
class Rank {
 public:
  // The limits must outlive it.
  Rank(const Limits& limits, int replica, int index, bool shares_prefixes)
      : limits_(limits), replica_(replica), index_(index), pool_(limits, shares_prefixes) {}

  // A sequence with a `source` waits for its cache to be fetched from there, and any other to be prefilled.
  void enqueue(Sequence& sequence);

  // Each adds to a step for as long as the limits allow.
  void add_decodes(RankBatch& batch);
  void add_prompts(RankBatch& batch, bool admits_more);

  // The next sequence whose cache there is room to fetch, if any. It runs once it has landed.
  Sequence* admit_transfer();
  void land(Sequence& sequence);

  // Forgets a sequence, in whatever state it is, but leaves it its pages.
  void remove(Sequence& sequence);

  // What it has computed stays in the prefix cache, if others can use it.
  void release_pages(Sequence& sequence);

  KvPool& pool() { return pool_; }
  const KvPool& pool() const { return pool_; }
  int replica() const { return replica_; }
  int index() const { return index_; }

  int waiting() const { return static_cast<int>(waiting_.size() + unfetched_.size()); }
  int running() const {
    return static_cast<int>(decoding_.size() + fetching_.size()) + (prefilling_ != nullptr ? 1 : 0);
  }

  int requests() const { return waiting() + running(); }

  // The prompt tokens that the rank would have to compute: for this sequence alone, and with its whole queue.
  int uncached_tokens(const Sequence& sequence) const;
  std::int64_t backlog_with(const Sequence& sequence) const;

  int preemptions() const { return preemptions_; }

 private:
  int images_within(const Sequence& sequence) const;
  int piece_of(const Sequence& sequence, int room) const;
  bool admit(Sequence& sequence);
  bool admit_prompt(RankBatch& batch);
  bool make_room(Sequence& sequence, int tokens);

  const Limits& limits_;
  int replica_;
  int index_;
  KvPool pool_;

  std::deque<Sequence*> waiting_;
  std::int64_t waiting_tokens_ = 0;
  Sequence* prefilling_ = nullptr;   // The sequence whose prompt is partly computed.
  std::vector<Sequence*> decoding_;  // In order of admission.
  std::size_t next_to_decode_ = 0;
  std::deque<Sequence*> unfetched_;
  std::vector<Sequence*> fetching_;

  int preemptions_ = 0;
};

}  // namespace podsim::serving
