#include "models/workloads/autodiff/graph_writer.h"

#include <utility>

#include "models/chips/data_type.h"
#include "models/program/ops.h"

namespace podsim::autodiff {

compiler::Shape array_of(DataType type, std::vector<double> dimensions) {
  return {.dimensions = std::move(dimensions), .width = bytes_per_element(type), .type = DataType_Name(type)};
}

Node collective_node(Collective::Kind kind, double bytes, const Group& group, NodeId input) {
  const bool sums = kind == Collective::ALL_REDUCE || kind == Collective::REDUCE_SCATTER;
  return {.kind = Kind::kCollective,
          .operation = sums ? Operation::kAdd : Operation::kOther,
          .inputs = {input},
          .group_size = group.size,
          .crosses_slices = group.crosses_slices,
          .is_async = true,
          .action = std::make_shared<const Op>(ops::collective("", kind, bytes, group.axes))};
}

NodeId GraphWriter::add(Node node) {
  node.region = node.kind == Kind::kArgument ? compiler::kEntry : region_;
  return graph_.nodes.add(std::move(node));
}

NodeId GraphWriter::add_like(const Node& array, Kind kind, std::vector<NodeId> inputs) {
  return add({.kind = kind,
              .inputs = std::move(inputs),
              .shape = array.shape,
              .space = array.space,
              .holds = array.holds,
              .footprint = array.footprint,
              .description = array.description});
}

NodeId GraphWriter::hold(const std::string& name, double bytes, Op::Content content, compiler::MemorySpace space) {
  ops::whole(bytes);  // Refuses what is past the limit.
  return add({.kind = Kind::kArgument,
              .shape = {{bytes}, 1},
              .space = space,
              .holds = content,
              .description = described_as(name)});
}

NodeId GraphWriter::add_op(Op op, std::vector<NodeId> inputs, double bytes) {
  Node node{.kind = op.has_collective() || op.has_send() || op.has_recv() ? Kind::kCollective : Kind::kOpaque,
            .inputs = std::move(inputs),
            .shape = {{bytes}, 1},
            .holds = Op::ACTIVATIONS,
            .is_async = op.async(),
            .description = described_as(op.name())};
  node.set_action(std::move(op));
  return add(std::move(node));
}

void GraphWriter::loop(const std::string& name, std::int64_t trips, const std::vector<NodeId*>& state,
                       const std::function<void()>& body) {
  if (trips == 0) return;
  const compiler::RegionId inner = graph_.regions.add({.parent = region_, .trips = trips});
  const compiler::RegionId outer = std::exchange(region_, inner);
  std::vector<compiler::Region::Carry> carries;
  Node loop{.kind = Kind::kLoop, .body = inner, .description = described_as(name)};
  for (NodeId* variable : state) {
    loop.inputs.push_back(*variable);
    *variable = add_like(graph_.nodes[*variable], Kind::kCarry);
    carries.push_back({loop.inputs.back(), *variable});
  }
  body();
  region_ = outer;
  const NodeId id = add(std::move(loop));
  for (std::size_t i = 0; i < state.size(); ++i) {
    graph_.regions[inner].results.push_back(carries[i].next = *state[i]);
    *state[i] = carries[i].result = add_like(graph_.nodes[carries[i].initial], Kind::kPart, {id});
  }
  graph_.regions[inner].carries = std::move(carries);
}

}  // namespace podsim::autodiff
