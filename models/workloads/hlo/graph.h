#pragma once

#include <optional>
#include <vector>

#include "models/workloads/hlo/hlo.pb.h"
#include "models/workloads/hlo/module.h"

// A module as a flow of arrays: calls, fusions and one branch of each conditional are inlined, tuples are taken apart,
// and reshapes are gone. Only loops remain as structure. A node's inputs come before it.
namespace podsim::hlo {

using NodeId = int;

// An integer known as a loop carry's value in this trip, if any, plus an offset.
struct Counter {
  std::optional<NodeId> carry;
  std::int64_t offset = 0;
};

struct Node {
  enum class Kind : std::uint8_t {
    kArgument,
    kCarry,  // A loop's variable, within its body.
    kPart,   // One result of its input: a loop, or an op with several.
    kLight,  // Elementwise, or a mere movement of data: it can be computed where it is needed.
    kSlice,  // Light, and reads only as much of its first input as it returns.
    kReduce,
    kUpdate,  // Writes into its first input.
    kMatmul,
    kOpaque,
    kCollective,
    kCopy,  // Asynchronous, between memory spaces.
    kBarrier,
    kLoop,
  };

  Kind kind;
  const Instruction* instruction;
  int region;
  std::vector<NodeId> inputs;
  double count = 0;
  double bytes = 0;
  MemorySpace space = MemorySpace::kHbm;
  double vector_ops = 0;
  double written_share = 1;  // Of an update.
  bool merges = false;       // An update that must first read all that it writes.
  int detail = -1;           // By kind: index of its matmul, given cost, collective or body.

  // In a compiled module, nodes of one fusion have one number.
  int fusion = -1;
  const Instruction* fusion_instruction = nullptr;
  bool is_async = false;

  bool depends_on_device = false;
  std::optional<Counter> counter;

  double hbm_bytes() const { return space == MemorySpace::kHbm ? bytes : 0; }
};

// The entry computation, or a loop's body.
struct Region {
  struct Carry {
    NodeId initial;
    NodeId inside;
    NodeId next;
    NodeId result;
  };

  int parent = -1;
  std::int64_t trips = 1;
  std::vector<Carry> carries;
  std::vector<NodeId> results;
};

struct Graph {
  struct Exchange {
    Collective::Kind kind;
    double size;
  };

  bool is_compiled = false;  // Fused and scheduled already.
  std::vector<Node> nodes;
  std::vector<Region> regions;
  std::vector<Matmul> matmuls;
  std::vector<Compute> given_costs;
  std::vector<Exchange> exchanges;
  std::vector<std::pair<NodeId, NodeId>> donations;  // A result, and the argument whose memory it takes.

  // How often a region runs in all.
  double executions(int region) const {
    return region < 0 ? 1 : static_cast<double>(regions[region].trips) * executions(regions[region].parent);
  }
};

}  // namespace podsim::hlo
