#pragma once

#include <cstdint>
#include <vector>

#include "models/serving/policies/prefix_cache.h"
#include "models/serving/rank_limits.h"
#include "models/serving/traffic/requests.h"

namespace podsim::serving {

// The paged KV cache of one rank, as bytes on each of its devices, with the prefixes that its hosts keep. A lone
// sequence is never refused, so one that is too long still ends, and shows in the peak.
class KvPool {
 public:
  // What one sequence holds: whole pages, the first of which may be blocks of the prefix cache.
  struct Lease {
    int tokens = 0;
    int shared_tokens = 0;
    std::vector<PrefixCache::Key> blocks;
    std::int64_t loaded_bytes = 0;  // What came from the host when it was admitted.
  };

  // The limits must outlive it.
  KvPool(const Limits& limits, bool shares_prefixes) : limits_(limits), shares_prefixes_(shares_prefixes) {}

  // How many of the request's `known` tokens would not have to be computed.
  int cached_tokens(const Request& request, int known) const;

  // Each takes room for `tokens` in all, or else returns false and changes nothing.
  bool admit(const Request& request, int known, int tokens, Lease& lease);
  bool grow(Lease& lease, int tokens) { return tokens <= lease.tokens || add_pages(lease, tokens); }

  // Adds the shareable pages of its first `computed` tokens to the prefix cache.
  void share(const Request& request, int computed, Lease& lease);

  void release(Lease& lease);
  void forget_prefixes();

  // Without the prefixes that no sequence uses.
  std::int64_t bytes_in_use() const { return private_bytes_ + prefixes_.bytes_in_use(); }
  std::int64_t peak_bytes() const { return peak_bytes_; }
  std::int64_t host_peak_bytes() const { return host_peak_bytes_; }

 private:
  int shareable_tokens(const Request& request, int tokens) const;
  std::int64_t bytes_between(int begin, int end) const;
  bool add_pages(Lease& lease, int tokens);
  void extend(Lease& lease, int tokens);

  const Limits& limits_;
  bool shares_prefixes_;
  PrefixCache prefixes_;
  PrefixCache on_host_;
  int leases_ = 0;
  std::int64_t private_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::int64_t host_peak_bytes_ = 0;
};

}  // namespace podsim::serving
