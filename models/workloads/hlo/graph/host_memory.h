#pragma once

#include <optional>

#include "models/workloads/hlo/graph/node_maker.h"

namespace podsim::hlo {

// Traffic between a device and its host. A compiled module has its copies and memory spaces written out. In any other,
// annotations say where an array moves, and this follows it through views, slices and loops, as XLA's offloader does.
class HostMemory {
 public:
  explicit HostMemory(NodeMaker& nodes) : nodes_(nodes), graph_(nodes.graph) {}

  bool holds(NodeId id) const { return graph_.nodes[id].space == MemorySpace::kHost; }

  // The value of an op that only moves an array: an annotation, a callback, an infeed, an outfeed, or a send or a
  // receive of the host's.
  std::optional<Value> transfer(const Site& site);

  // The node of a slice or an update, if it is of an array on the host.
  std::optional<NodeId> slice_or_update(const Site& site);

  // Replaces the operands that are on the host with copies.
  void stream_in(Site& site);

  // The node, or a copy of it, in that memory.
  NodeId moved(const Instruction& instruction, NodeId id, MemorySpace space);

  // The buffer that updates from the host's memory are written into, as a scan's offloaded residuals are.
  NodeId buffer_on_host(const Instruction& instruction, NodeId buffer);

 private:
  NodeId add_like(Node::Kind kind, const Instruction& instruction, NodeId model, MemorySpace space,
                  std::vector<NodeId> inputs);
  Value exchange(const Site& site, bool receives);
  NodeId update(const Site& site);

  NodeMaker& nodes_;
  ModuleGraph& graph_;
};

}  // namespace podsim::hlo
