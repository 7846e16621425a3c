#include "models/workloads/hlo/graph/node_maker.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/workloads/hlo/graph/trip_count.h"
#include "models/workloads/hlo/module/opcodes.h"

namespace podsim::hlo {
namespace {

// A tuple's bytes are in its parts.
compiler::Shape shape_of(const ValueShape& shape) {
  if (shape.is_tuple() || shape.count == 0) return {{shape.count}};
  return {{shape.dimensions.begin(), shape.dimensions.end()},
          shape.bytes / shape.count,
          shape.padded_bytes - shape.bytes,
          shape.type};
}

Node::Operation operation_of(const Module& module, const Instruction& instruction, std::size_t inputs) {
  if (instruction.shape.is_tuple()) return Node::Operation::kOther;
  std::string_view opcode = instruction.opcode;
  if (opcode == "convert" && inputs == 1) return Node::Operation::kCast;
  const std::string_view reducer = instruction.attributes["to_apply"];
  if ((opcode == "all-reduce" || opcode == "reduce-scatter") && !reducer.empty()) {
    const Computation& computation = module.computation(reducer);
    opcode = computation.instructions[computation.root].opcode;
  }
  return opcode == "add" ? Node::Operation::kAdd : Node::Operation::kOther;
}

}  // namespace

NodeId NodeMaker::add(Node::Kind kind, const Instruction& instruction, const ValueShape& shape,
                      std::vector<NodeId> inputs) {
  Node node{.kind = kind,
            .operation = operation_of(module, instruction, inputs.size()),
            .region = region,
            .inputs = std::move(inputs),
            .shape = shape_of(shape),
            .space = shape.space,
            .is_gathered = instruction.opcode == "gather" || instruction.opcode == "scatter",
            .is_constant = instruction.opcode == "constant",
            .is_async = in_async_call,
            .description = describe(instruction),
            .fusion = fusion};
  graph.facts.add({&instruction, kind == Node::Kind::kLight ? counter_of(graph, instruction, node) : std::nullopt});
  return graph.nodes.add(std::move(node));
}

Value NodeMaker::results_of(NodeId id, const ValueShape& shape) {
  if (!shape.is_tuple()) return {id};

  const Instruction& instruction = *graph.facts[id].instruction;
  return leaves_for(shape, [&](const ValueShape& leaf) { return add(Node::Kind::kPart, instruction, leaf, {id}); });
}

Value NodeMaker::unwritten(const Instruction& instruction, const ValueShape& shape) {
  return leaves_for(shape, [&](const ValueShape& leaf) { return add(Node::Kind::kEmpty, instruction, leaf, {}); });
}

std::shared_ptr<const compiler::Description> NodeMaker::describe(const Instruction& instruction) {
  auto& known = descriptions_[&instruction];
  if (known) return known;
  for (const auto& [key, value] : instruction.attributes.all) {
    if (!is_known_attribute(key))
      notices.warn("unknown_attribute", fmt::format("the attribute {} of {} is not understood, and is ignored",
                                                    in_quotes(key), instruction.opcode));
  }
  const std::string name(instruction.name);
  const std::string_view jax_name = instruction.scopes();
  return known = std::make_shared<const compiler::Description>(
             compiler::Description{.name = name,
                                   .label = jax_name.empty() ? "" : fmt::format("{} ({})", jax_name, name),
                                   .source = module.source_of(instruction),
                                   .origin = name});
}

void NodeMaker::refuse(const Instruction& instruction) const {
  throw module.error(instruction.name, fmt::format("this {} does not fit its operands", instruction.opcode),
                     "dump the module again");
}

}  // namespace podsim::hlo
