#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/ids.h"
#include "models/compiler/memory_space.h"
#include "models/compiler/shape.h"
#include "models/program/program.pb.h"

// One device's work as a flow of arrays. There are no calls, tuples or reshapes, and only loops remain as structure.
// A node's inputs come before it.
namespace podsim::compiler {

using NodeId = Id<struct NodeTag>;
using RegionId = Id<struct RegionTag>;

constexpr RegionId kEntry(0);

// What the ops made from a node are called. The fields are those of Op.
struct Description {
  std::string name;
  std::string label;
  std::string source;
  std::string origin;
};

// Work for the vector unit. The fields are those of Compute.
struct Work {
  double vector_ops = 0;
  double transcendentals = 0;
  double relaid_bytes = 0;
  double lane_reductions = 0;
  double pieces = 0;
  double sub_tile_bytes = 0;

  Work& add(const Work& other, double times) {
    vector_ops += times * other.vector_ops;
    transcendentals += times * other.transcendentals;
    relaid_bytes += times * other.relaid_bytes;
    lane_reductions += times * other.lane_reductions;
    pieces += times * other.pieces;
    sub_tile_bytes += times * other.sub_tile_bytes;
    return *this;
  }
  Work times(double factor) const { return Work().add(*this, factor); }
};

// Looks into repeats, since attention's backward pass and ring attention are several kernels.
inline bool runs_pallas_kernel(const Op& op) {
  return op.has_attention() || op.has_grouped_matmul() || std::ranges::any_of(op.repeat().ops(), runs_pallas_kernel);
}

struct Node {
  enum class Kind : std::uint8_t {
    kArgument,
    kEmpty,  // A buffer that nothing has written yet.
    kCarry,  // A loop's variable, within its body.
    kPart,   // One result of its input: a loop, or an op with several.
    kLight,  // Elementwise, or a mere movement of data: it can be computed where it is needed.
    kSlice,  // Light, and reads only as much of its first input as it returns.
    kReduce,
    kUpdate,      // Writes into its first input.
    kMatmul,      // Its action is a matmul or a convolution, to which light nodes can be fused.
    kOpaque,      // A kernel of its own: its action if it has one, or else one pass over its inputs and results.
    kCollective,  // Its action is a collective, a send or a receive.
    kCopy,        // Between memory spaces.
    kBarrier,
    kLoop,
  };

  // What it computes, where a pass must know. A collective that sums is an addition too.
  enum class Operation : std::uint8_t { kOther, kCast, kAdd };

  Kind kind = Kind::kLight;
  Operation operation = Operation::kOther;
  RegionId region = kEntry;
  std::vector<NodeId> inputs;
  Shape shape;
  MemorySpace space = MemorySpace::kHbm;
  Op::Content holds = Op::OTHER;
  Work work;

  // How many such arrays its buffer holds: one for each trip of a loop, or none if it is streamed or shares another's.
  double footprint = 1;

  int group_size = 1;           // The devices of a collective's group.
  bool crosses_slices = false;  // That group spans slices.
  bool is_manual = false;       // The program wrote this collective itself, as in shard_map.
  double written_share = 1;     // Of an update.
  bool merges = false;          // An update that must first read all that it writes.
  bool is_gathered = false;     // A gather or a scatter of rows.
  bool is_stored = false;       // It is light, but is written to memory and not fused into its users.
  bool is_unknown = false;      // A kernel of which only the arrays are known.
  bool is_constant = false;
  bool is_async = false;
  std::optional<RegionId> body;      // Of a loop.
  std::optional<NodeId> overwrites;  // The input whose buffer a kernel's result takes.

  std::shared_ptr<const Op> action;
  std::shared_ptr<const Description> description;
  std::shared_ptr<const Description> fusion;  // In a compiled graph, the nodes of one fusion share it.

  void set_action(Op op) { action = std::make_shared<const Op>(std::move(op)); }

  double count() const { return shape.count(); }
  double bytes() const { return shape.bytes(); }
  double buffer_bytes() const { return space == MemorySpace::kHbm ? bytes() * footprint : 0; }
  std::optional<NodeId> written_into() const { return kind == Kind::kUpdate ? inputs.front() : overwrites; }
  bool is_sum_of_one_array() const {
    return kind == Kind::kCollective && operation == Operation::kAdd && inputs.size() == 1;
  }
  bool is_pallas_kernel() const { return action && runs_pallas_kernel(*action); }
  bool is(Collective::Kind collective) const {
    return action && action->has_collective() && action->collective().kind() == collective;
  }
};

using Kind = Node::Kind;
using Operation = Node::Operation;

// The entry computation, or a loop's body.
struct Region {
  struct Carry {
    NodeId initial;
    NodeId inside;
    NodeId next;
    NodeId result;
  };

  std::optional<RegionId> parent;
  std::int64_t trips = 1;
  std::vector<Carry> carries;
  std::vector<NodeId> results;
};

struct Graph {
  struct Donation {
    NodeId result;
    NodeId argument;  // Whose memory the result takes.
  };

  bool is_compiled = false;  // Fused and scheduled already.
  IdVector<NodeId, Node> nodes;
  IdVector<RegionId, Region> regions = {Region()};
  std::vector<Donation> donations;

  // How often a region runs in all.
  double executions(RegionId id) const {
    const Region& region = regions[id];
    return static_cast<double>(region.trips) * (region.parent ? executions(*region.parent) : 1);
  }
};

}  // namespace podsim::compiler
