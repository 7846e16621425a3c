#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "models/workloads/hlo/module_graph.h"
#include "models/workloads/hlo/replica_groups.h"

namespace podsim::hlo {

// The distinct groups, and lists of pairs, of a module's collectives.
class GroupTable {
 public:
  // Throws if the module is not for this many devices.
  GroupTable(const Module& module, const ModuleGraph& graph, int devices, Warnings& warnings);

  int group_size(NodeId collective) const;

  // Tells each collective's action who takes part, and returns the sets of groups that the actions name.
  std::vector<GroupSet> address(ModuleGraph& graph) const;

  // Axes that the groups of the heavier collectives run along, as a `mesh` for one of `slices` equal slices.
  std::string infer_mesh(const ModuleGraph& graph, int slices) const;

 private:
  void check_device_count(const Module& module, Warnings& warnings) const;

  int devices_;
  std::vector<Groups> all_;
  std::map<NodeId, int> index_of_;
};

// Whether all pairs move by the same step along one axis, perhaps going round at its end.
bool is_shift(const Groups& pairs);

}  // namespace podsim::hlo
