// Where a gathered array is only cast to a narrower type, the shards are cast first, and fewer bytes are gathered. A
// table is left alone, since only the rows that are looked up need the cast. XLA: convert_mover.cc.

#include "models/compiler/passes/passes.h"
#include "models/compiler/rewriting.h"

namespace podsim::compiler {

void narrow_gathers(Graph& graph) {
  const IdVector<NodeId, int> uses = count_uses(graph);
  std::vector<bool> is_table(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (node.is_gathered && !node.inputs.empty()) is_table[node.inputs.front()] = true;
  }
  for (NodeId late; late < graph.nodes.end_id(); ++late) {
    if (graph.nodes[late].operation != Operation::kCast || is_table[late]) continue;
    const NodeId early = graph.nodes[late].inputs.front();
    Node gather = graph.nodes[early];
    Node cast = graph.nodes[late];
    if (!gather.is(Collective::ALL_GATHER) || uses[early] > 1 || gather.region != cast.region ||
        cast.bytes() >= gather.bytes())
      continue;
    std::swap(gather.inputs, cast.inputs);
    gather.shape = cast.shape;
    resize_collective(gather, gather.bytes());
    cast.shape.dimensions = graph.nodes[cast.inputs.front()].shape.dimensions;
    cast.work = cast.work.times(cast.count() / std::max(1.0, gather.count()));
    graph.nodes[early] = std::move(cast);
    graph.nodes[late] = std::move(gather);
  }
}

}  // namespace podsim::compiler
