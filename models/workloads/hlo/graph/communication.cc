#include "models/workloads/hlo/graph/communication.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "engine/base/text.h"
#include "models/compiler/actions.h"
#include "models/workloads/hlo/module/replica_groups.h"

namespace podsim::hlo {
namespace {

bool calls_target(const Computation& computation, std::string_view target) {
  return std::ranges::any_of(computation.instructions, [&](const Instruction& own) { return own.target() == target; });
}

}  // namespace

double collective_bytes(const Computation& computation, const Instruction& instruction, Collective::Kind kind,
                        const ValueShape& result) {
  if (kind == Collective::ALL_GATHER || instruction.operands.empty()) return result.bytes;
  const ValueShape& first = computation.operand_shape(instruction, 0);
  if (instruction.opcode.starts_with("ragged"))
    return std::min(first.bytes, result.bytes);  // The other is a worst case.
  if (const std::string_view slices = instruction.attributes["slice_sizes"]; !slices.empty()) {
    // A permute in place sends only these slices of its first operand.
    double count = 0;
    for (const std::string_view slice : split(slices, '}')) {
      const std::vector<std::int64_t> sides = integers_in(slice);
      if (!sides.empty()) count += std::accumulate(sides.begin(), sides.end(), 1.0, std::multiplies<double>());
    }
    return first.bytes * std::min(1.0, count / std::max(1.0, first.count));
  }
  double bytes = 0;
  for (const int operand : instruction.operands) bytes += computation.instructions[operand].shape.bytes;
  return bytes;
}

NodeId Communication::add(const Site& site, Collective::Kind kind, double bytes, const ValueShape& shape) {
  const NodeId id = nodes_.add(Node::Kind::kCollective, site.instruction, shape, site.inputs());
  Op op;
  op.mutable_collective()->set_kind(kind);
  op.mutable_collective()->set_size(compiler::whole_bytes(bytes));
  Node& node = graph_.nodes[id];
  node.set_action(std::move(op));
  node.is_async |= !graph_.is_compiled;
  // Its second operand is the buffer that it fills.
  if (site.instruction.opcode.starts_with("ragged") && node.inputs.size() > 1) node.overwrites = node.inputs[1];
  // The partitioner's collectives are named after the op that they serve, and the program's own after themselves.
  const std::string_view scopes = site.instruction.scopes();
  node.is_manual = scopes.ends_with("all_gather") || scopes.ends_with("reduce_scatter");
  return id;
}

// A TPU overlaps a collective with a chain of fusions by writing a copy of it into each. Only the first one counts.
Value Communication::collective(const Site& site, Collective::Kind kind) {
  const Instruction& instruction = site.instruction;
  const double bytes = collective_bytes(site.computation, instruction, kind, instruction.shape);
  if (!nodes_.fusion) return nodes_.results_of(add(site, kind, bytes, instruction.shape), instruction.shape);

  std::deque<Value>& started =
      under_way_[{nodes_.region, instruction.attributes["channel_id"],
                  nested_value(instruction.attributes["frontend_attributes"], "chain_id"), kind, bytes}];
  const auto is_step = [&](std::string_view name, std::string_view marker) {
    return nodes_.fusion->name.starts_with(name) || calls_target(site.computation, marker);
  };
  const bool starts = is_step("async-collective-start", "AsyncCollectiveStart");
  const bool ends = is_step("async-collective-done", "AsyncCollectiveDone");
  if (!starts && !started.empty()) {
    Value value = started.front();
    if (ends) started.pop_front();
    return value;
  }
  // This chain began before the loop's trip did.
  if (!starts && (ends || instruction.attributes["backend_config"].find("async_collective_fusion_config") !=
                              std::string_view::npos))
    return nodes_.unwritten(instruction, instruction.shape);

  const NodeId id = add(site, kind, bytes, instruction.shape);
  graph_.nodes[id].is_async |= starts;
  Value value = nodes_.results_of(id, instruction.shape);
  if (starts) started.push_back(value);
  return value;
}

Value Communication::marker(const Site& site) {
  for (const Value& operand : site.operands) {
    const std::vector<NodeId> leaves = operand.leaves();
    if (leaves.empty()) continue;
    const Node& first = graph_.nodes[leaves.front()];
    const Node& maker = first.kind == Node::Kind::kPart ? graph_.nodes[first.inputs.front()] : first;
    if (maker.kind != Node::Kind::kCollective) continue;
    if (operand.fits(site.instruction.shape)) return operand;
    return leaves_for(site.instruction.shape, [&](const ValueShape& /*leaf*/) { return leaves.front(); });
  }
  return nodes_.unwritten(site.instruction, site.instruction.shape);
}

Value Communication::send(const Site& site) {
  const Instruction& instruction = site.instruction;
  if (groups_text(instruction).empty() || site.operand_shape(0).is_tuple()) {
    nodes_.notices.warn("sends_left_out", "some sends name no pairs of devices, or send tuples, and are left out");
  } else {
    const NodeId id = add(site, Collective::PERMUTE, site.operand_shape(0).bytes, site.operand_shape(0));
    graph_.nodes[id].is_async = true;
    sends_[{nodes_.region, instruction.attributes["channel_id"]}].push_back(id);
  }
  return leaves_for(instruction.shape, [&](const ValueShape& /*leaf*/) {
    return nodes_.add(Node::Kind::kEmpty, instruction, ValueShape(), {});
  });
}

Value Communication::received(const Site& site) {
  const Instruction& instruction = site.instruction;
  Value value = nodes_.unwritten(instruction, instruction.shape);
  std::deque<NodeId>& sends = sends_[{nodes_.region, instruction.attributes["channel_id"]}];
  if (sends.empty() || value.elements.empty() || !value.elements[0].node) {
    nodes_.notices.warn("receives_do_not_wait",
                        "some receives end before their channel's send stands in the module, and do not wait for it");
    return value;
  }
  value.elements[0].node = sends.front();
  sends.pop_front();
  return value;
}

NodeId Communication::remote_writes(const Site& site, double bytes) {
  nodes_.notices.warn(
      "assumed_remote_peer",
      "a kernel's remote_bytes_transferred are taken to go to the next device in the mesh, while the kernel runs");
  const NodeId id = add(site, Collective::PERMUTE, bytes, ValueShape());
  graph_.nodes[id].is_async = true;
  return id;
}

}  // namespace podsim::hlo
