// The replica that has the fewest of the request's tokens to compute. One that is much busier than the least loaded is
// passed over, or a prefix that all share would draw all requests to it.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "models/serving/policies/routers.h"

namespace podsim::serving {
namespace {

class PrefixRouter {
 public:
  Replica& operator()(const LiveReplicas& replicas, const Sequence& sequence) {
    constexpr double kMostImbalance = 1.5;
    constexpr int kSlack = 8;
    const Request& request = sequence.request;
    Replica* best = &replicas.least_loaded();
    auto least = cost_on(*best, sequence);
    if (request.shareable(sequence.known_tokens()) == 0) return *best;
    std::vector<Replica*>& holders = holders_[request.block_of(0).key];
    const double most_requests = kMostImbalance * best->requests() + kSlack;
    for (Replica* replica : holders) {
      if (!replicas.has(*replica) || replica->requests() > most_requests) continue;
      if (const auto cost = cost_on(*replica, sequence); cost < least) {
        best = replica;
        least = cost;
      }
    }
    const auto place = std::ranges::lower_bound(holders, best->index(), {}, &Replica::index);
    if (place == holders.end() || *place != best) holders.insert(place, best);
    for (int token = 0; token < request.prefix_tokens; token = request.block_of(token).end)
      sent_[best->index()].insert(request.block_of(token).key);
    return *best;
  }

 private:
  std::pair<int, int> cost_on(const Replica& replica, const Sequence& sequence) {
    constexpr std::size_t kMostRemembered = 1 << 16;
    std::unordered_set<PrefixCache::Key>& sent = sent_[replica.index()];
    if (!sent.empty() && (!replica.has_waiting() || sent.size() > kMostRemembered)) sent = {};
    const Request& request = sequence.request;
    int to_come = 0;
    while (to_come < request.prefix_tokens && sent.contains(request.block_of(to_come).key))
      to_come = request.block_of(to_come).end;
    int tokens = sequence.known_tokens() - to_come;
    for (const Rank& rank : replica.ranks()) tokens = std::min(tokens, rank.uncached_tokens(sequence));
    return {tokens, replica.requests()};
  }

  // The replicas that were ever sent a prompt with this first block. No other can have any of it.
  std::unordered_map<PrefixCache::Key, std::vector<Replica*>> holders_;

  // The blocks that each replica was sent since its queue was last empty. Its cache may not have them yet.
  std::map<int, std::unordered_set<PrefixCache::Key>> sent_;
};

}  // namespace

RequestRouter prefix_router() { return PrefixRouter(); }

}  // namespace podsim::serving
