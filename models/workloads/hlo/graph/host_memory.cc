#include "models/workloads/hlo/graph/host_memory.h"

#include <algorithm>

namespace podsim::hlo {
namespace {

std::optional<MemorySpace> annotated_space(const Instruction& instruction) {
  const std::string_view target = instruction.target();
  if (target == "MoveToHost") return MemorySpace::kHost;
  if (target == "MoveToDevice") return MemorySpace::kHbm;
  if (target != "annotate_device_placement") return std::nullopt;
  const std::string_view kind = nested_value(instruction.attributes["frontend_attributes"], "_xla_buffer_placement");
  return kind.ends_with("host") ? MemorySpace::kHost : MemorySpace::kHbm;
}

bool is_callback(std::string_view target) {
  return target.find("python") != std::string_view::npos && target.ends_with("callback");
}

}  // namespace

std::optional<Value> HostMemory::transfer(const Site& site) {
  const Instruction& instruction = site.instruction;
  if (const auto space = annotated_space(instruction); space && !site.operands.empty()) {
    Value value = site.operands[0];
    value.replace_leaves([&](NodeId id) { return moved(instruction, id, *space); });
    return value;
  }
  const std::string_view opcode = instruction.opcode;
  const bool is_hosts = instruction.attributes["is_host_transfer"] == "true";
  if (opcode == "outfeed" || (is_hosts && opcode == "send")) return exchange(site, false);
  if (opcode == "infeed" || (is_hosts && opcode == "recv-done") || is_callback(instruction.target()))
    return exchange(site, true);
  return std::nullopt;
}

// Sends the op's operands to the host, or receives its results from there, or for a callback both.
Value HostMemory::exchange(const Site& site, bool receives) {
  const Instruction& instruction = site.instruction;
  nodes_.notices.warn(
      "host_time_left_out",
      "callbacks, infeeds and outfeeds cost only their copies; the host's own time for them is left out");
  std::vector<NodeId> sent;
  for (const NodeId id : instruction.opcode == "recv-done" ? std::vector<NodeId>() : site.inputs()) {
    if (graph_.nodes[id].bytes() > 0) sent.push_back(moved(instruction, id, MemorySpace::kHost));
  }
  return leaves_for(instruction.shape, [&](const ValueShape& leaf) {
    if (!receives || leaf.bytes == 0) return nodes_.add(Node::Kind::kEmpty, instruction, ValueShape(), {});
    const NodeId answer = nodes_.add(Node::Kind::kEmpty, instruction, leaf, {});
    graph_.nodes[answer].space = MemorySpace::kHost;
    const NodeId copy = moved(instruction, answer, MemorySpace::kHbm);
    graph_.nodes[copy].inputs.insert(graph_.nodes[copy].inputs.end(), sent.begin(), sent.end());
    return copy;
  });
}

std::optional<NodeId> HostMemory::slice_or_update(const Site& site) {
  const Instruction& instruction = site.instruction;
  const auto is_on_host = [&](std::size_t i) {
    return i < site.operands.size() && site.operands[i].node && holds(*site.operands[i].node);
  };
  if (graph_.is_compiled || instruction.shape.is_tuple() || !(is_on_host(0) || is_on_host(1))) return std::nullopt;
  const std::string_view opcode = instruction.opcode;
  const std::vector<NodeId> inputs = site.inputs();
  if (opcode == "broadcast" && graph_.nodes[inputs[0]].count() == instruction.shape.count) return inputs[0];
  if (opcode == "dynamic-update-slice" && inputs.size() >= 2) return update(site);
  if (opcode != "slice" && opcode != "dynamic-slice") return std::nullopt;
  const NodeId slice = nodes_.add(Node::Kind::kCopy, instruction, instruction.shape, inputs);
  graph_.nodes[slice].is_async = true;
  return slice;
}

void HostMemory::stream_in(Site& site) {
  if (graph_.is_compiled) return;
  const auto streamed = [&](NodeId id) {
    if (!holds(id)) return id;
    nodes_.notices.warn("streamed_from_host",
                        "some ops read arrays in the host's memory that nothing moves to the device, so those are "
                        "taken to stream over PCIe for each reader, and to take no HBM");
    const NodeId copy = moved(site.instruction, id, MemorySpace::kHbm);
    graph_.nodes[copy].footprint = 0;
    return copy;
  };
  for (Value& operand : site.operands) operand.replace_leaves(streamed);
}

// An array that was just moved to the host goes straight into its place in the buffer.
NodeId HostMemory::update(const Site& site) {
  std::vector<NodeId> inputs = site.inputs();
  if (Node& part = graph_.nodes[inputs[1]]; part.kind == Node::Kind::kCopy && holds(inputs[1])) {
    inputs[1] = part.inputs.front();
    part.kind = Node::Kind::kEmpty;
    part.inputs.clear();
  }
  inputs[0] = buffer_on_host(site.instruction, inputs[0]);
  const double share = graph_.nodes[inputs[1]].count() / std::max(1.0, site.instruction.shape.count);
  const NodeId id = add_like(Node::Kind::kUpdate, site.instruction, inputs[0], MemorySpace::kHost, inputs);
  graph_.nodes[id].written_share = std::min(1.0, share);
  return id;
}

NodeId HostMemory::buffer_on_host(const Instruction& instruction, NodeId buffer) {
  Node& node = graph_.nodes[buffer];
  if (node.kind == Node::Kind::kCarry) node.space = MemorySpace::kHost;
  const bool is_blank = node.kind == Node::Kind::kEmpty || graph_.facts[buffer].instruction->opcode == "broadcast";
  return is_blank && !holds(buffer) ? add_like(Node::Kind::kEmpty, instruction, buffer, MemorySpace::kHost, {})
                                    : moved(instruction, buffer, MemorySpace::kHost);
}

NodeId HostMemory::moved(const Instruction& instruction, NodeId id, MemorySpace space) {
  if (holds(id) == (space == MemorySpace::kHost)) return id;
  return add_like(Node::Kind::kCopy, instruction, id, space, {id});
}

NodeId HostMemory::add_like(Node::Kind kind, const Instruction& instruction, NodeId model, MemorySpace space,
                            std::vector<NodeId> inputs) {
  const NodeId id = nodes_.add(kind, instruction, {.space = space}, std::move(inputs));
  graph_.nodes[id].shape = graph_.nodes[model].shape;
  graph_.nodes[id].is_async = true;
  return id;
}

}  // namespace podsim::hlo
