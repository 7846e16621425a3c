#pragma once

#include <set>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "models/serving/replica.h"

namespace podsim::serving {

// Replicas that can take requests, with an index by their load.
class LiveReplicas {
 public:
  LiveReplicas() = default;
  LiveReplicas(LiveReplicas&&) = default;  // A copy's places would point into the original.
  LiveReplicas& operator=(LiveReplicas&&) = default;

  void add(Replica& replica) {
    places_[replica.index()] = by_load_.emplace(replica.requests(), all_.size()).first;
    all_.push_back(&replica);
  }

  // Call it whenever a replica's requests change. One that is not among these is passed over.
  void recount(const Replica& replica) {
    const auto found = places_.find(replica.index());
    if (found == places_.end() || found->second->first == replica.requests()) return;
    auto entry = by_load_.extract(found->second);
    entry.value().first = replica.requests();
    found->second = by_load_.insert(std::move(entry)).position;
  }

  std::span<Replica* const> all() const { return all_; }
  bool has(const Replica& replica) const { return places_.contains(replica.index()); }
  bool empty() const { return all_.empty(); }

  // The first of those with the fewest requests, waiting or running.
  Replica& least_loaded() const { return *all_[by_load_.begin()->second]; }

 private:
  using Index = std::set<std::pair<int, std::size_t>>;

  std::vector<Replica*> all_;
  Index by_load_;
  std::unordered_map<int, Index::iterator> places_;
};

}  // namespace podsim::serving
