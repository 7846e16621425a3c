#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "models/workloads/hlo/graph/node_maker.h"

namespace podsim::hlo {

// The bytes of a collective, as Collective.size counts them.
double collective_bytes(const Computation& computation, const Instruction& instruction, Collective::Kind kind,
                        const ValueShape& result);

// Makes the nodes of what devices exchange. GroupTable later says who takes part.
class Communication {
 public:
  explicit Communication(NodeMaker& nodes) : nodes_(nodes), graph_(nodes.graph) {}

  Value collective(const Site& site, Collective::Kind kind);

  // The custom calls that open and close a collective within fusions only hand it on; its first user waits for it.
  Value marker(const Site& site);

  // A send between devices is a permute, and the receive on its channel waits for that.
  Value send(const Site& site);
  Value received(const Site& site);

  // An async permute for the bytes that a kernel sends to other chips.
  NodeId remote_writes(const Site& site, double bytes);

 private:
  // Identifies the copies of one collective. The channel is not enough, since all of shard_map's collectives share one.
  using Chain = std::tuple<RegionId, std::string_view, std::string_view, Collective::Kind, double>;

  NodeId add(const Site& site, Collective::Kind kind, double bytes, const ValueShape& shape);

  NodeMaker& nodes_;
  ModuleGraph& graph_;
  std::map<Chain, std::deque<Value>> under_way_;
  std::map<std::pair<RegionId, std::string_view>, std::deque<NodeId>> sends_;  // By channel.
};

}  // namespace podsim::hlo
