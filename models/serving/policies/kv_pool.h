#pragma once

#include <cstdint>

#include "models/serving/policies/prefix_cache.h"
#include "models/serving/rank_limits.h"
#include "models/serving/requests.h"

namespace podsim::serving {

// The paged KV cache of one rank, as bytes on each of its devices. A sequence that has it to itself is never refused,
// so one that is too long still ends, and shows in the peak.
class KvPool {
 public:
  // What one sequence holds: whole pages, the first of which may be blocks of the prefix cache.
  struct Lease {
    int tokens = 0;
    int shared_tokens = 0;
  };

  // The limits must outlive it.
  KvPool(const Limits& limits, bool shares_prefixes) : limits_(limits), shares_prefixes_(shares_prefixes) {}

  // How much of the request's prompt would not have to be computed.
  int cached_tokens(const Request& request) const;

  // Each takes room for `tokens` in all, or else returns false and changes nothing.
  bool admit(const Request& request, int tokens, Lease& lease);
  bool grow(Lease& lease, int tokens) { return tokens <= lease.tokens || add_pages(lease, tokens); }

  // Lets others use the blocks of its prefix that are among its first `computed` tokens.
  void share(const Request& request, int computed, Lease& lease);

  void release(const Request& request, Lease& lease);
  void forget_prefixes() { prefixes_.shrink_unused_to(-1); }

  // Without the prefixes that no sequence uses.
  std::int64_t bytes_in_use() const { return private_bytes_ + prefixes_.bytes_in_use(); }
  std::int64_t peak_bytes() const { return peak_bytes_; }

 private:
  struct Block {
    PrefixCache::Key key;
    int end;
    std::int64_t bytes;
  };

  int shareable_tokens(const Request& request) const;
  Block block_at(const Request& request, int begin) const;
  int in_whole_pages(int tokens) const;
  bool add_pages(Lease& lease, int tokens);
  void extend(Lease& lease, int tokens);

  const Limits& limits_;
  bool shares_prefixes_;
  PrefixCache prefixes_;
  int leases_ = 0;
  std::int64_t private_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
};

}  // namespace podsim::serving
