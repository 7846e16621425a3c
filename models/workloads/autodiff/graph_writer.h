#pragma once

#include "models/workloads/autodiff/tape.h"

namespace podsim::autodiff {

compiler::Shape array_of(DataType type, std::vector<double> dimensions);

// An asynchronous collective of this size, without a shape or a description.
Node collective_node(Collective::Kind kind, double bytes, const Group& group, NodeId input);

// Adds nodes to a graph, in the region that is open.
class GraphWriter {
 public:
  const compiler::Graph& graph() const { return graph_; }
  compiler::Graph take_graph() { return std::move(graph_); }
  const Node& operator[](NodeId id) const { return graph_.nodes[id]; }

  // An argument belongs to the entry, wherever it is added.
  NodeId add(Node node);

  // A node of another kind, for an array like this one.
  NodeId add_like(const Node& array, Kind kind, std::vector<NodeId> inputs = {});

  // An argument that no op reads: state, or a cache.
  NodeId hold(const std::string& name, double bytes, Op::Content content,
              compiler::MemorySpace space = compiler::MemorySpace::kHbm);

  // An op that is written out as it is given, with a result of `bytes`.
  NodeId add_op(Op op, std::vector<NodeId> inputs, double bytes = 0);

  // Runs `body` `trips` times. It finds each variable of `state` as the trip before left it, and may set it anew.
  void loop(const std::string& name, std::int64_t trips, const std::vector<NodeId*>& state,
            const std::function<void()>& body);

 private:
  compiler::Graph graph_;
  compiler::RegionId region_ = compiler::kEntry;
};

}  // namespace podsim::autodiff
