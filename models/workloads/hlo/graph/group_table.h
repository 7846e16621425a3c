#pragma once

#include <map>
#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "models/workloads/hlo/graph/module_graph.h"
#include "models/workloads/hlo/module/replica_groups.h"
#include "topology/graph/fabric.h"

namespace podsim::hlo {

// The distinct groups, and lists of pairs, of a module's collectives.
class GroupTable {
 public:
  // Throws unless the module is for a whole number of slices, and that number divides the fabric's.
  GroupTable(const Module& module, const ModuleGraph& graph, const Fabric& fabric, Notices& notices);

  // Of one copy of the module.
  int devices() const { return devices_; }

  // Tells each collective's action who takes part, and returns the sets of groups that the actions name.
  std::vector<GroupSet> address(ModuleGraph& graph, int devices_per_slice) const;

  // Nothing for a module that only sends and receives. Its ids show no mesh, and so are the system's own.
  std::optional<std::string> infer_mesh(const ModuleGraph& graph, int devices_per_slice) const;

 private:
  int count_devices(const Module& module, const Fabric& fabric, Notices& notices) const;

  int devices_ = 0;
  std::vector<Groups> all_;
  std::map<NodeId, int> index_of_;
};

// The bytes that collectives move within some groups, or between some pairs.
struct GroupTraffic {
  Groups groups;
  double bytes = 0;
  bool is_pairs = false;
};

// Axes that the groups of the heavier collectives run along, as a `mesh` for one slice.
std::string mesh_for(std::vector<GroupTraffic> traffic, int devices_per_slice);

void write_groups(const Groups& groups, google::protobuf::RepeatedPtrField<DeviceGroup>& written);

// Each device sends to the next.
Groups ring_of_pairs(int devices);

}  // namespace podsim::hlo
