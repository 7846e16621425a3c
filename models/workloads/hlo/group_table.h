#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "models/workloads/hlo/graph.h"
#include "models/workloads/hlo/replica_groups.h"

namespace podsim::hlo {

// The distinct groups, and lists of pairs, of a module's collectives.
class GroupTable {
 public:
  // Throws if the module is not for this many devices.
  GroupTable(const Module& module, const Graph& graph, int devices, Warnings& warnings);

  int index_of(const Node& collective) const { return index_of_exchange_[collective.detail]; }
  const Groups& groups(int index) const { return all_[index]; }
  int group_size(const Node& collective) const;

  // Axes that the groups of the heavier collectives run along, as a `mesh` for one of `slices` equal slices.
  std::string infer_mesh(const Graph& graph, int slices) const;

 private:
  void check_device_count(const Module& module, Warnings& warnings) const;

  int devices_;
  std::vector<Groups> all_;
  std::vector<int> index_of_exchange_;
};

// Whether all pairs move by the same step along one axis, perhaps going round at its end.
bool is_shift(const Groups& pairs);

}  // namespace podsim::hlo
