#pragma once

#include <memory>
#include <unordered_map>

#include "engine/base/notices.h"
#include "models/workloads/hlo/graph/value.h"

namespace podsim::hlo {

// One instruction, with its operands' values.
struct Site {
  const Computation& computation;
  const Instruction& instruction;
  std::vector<Value> operands;

  const ValueShape& operand_shape(std::size_t i) const { return computation.operand_shape(instruction, i); }
  std::vector<NodeId> inputs() const { return Value{.elements = operands}.leaves(); }
};

// A value with the shape's tuples, and the node that `make` gives for each of its arrays.
template <typename Make>
Value leaves_for(const ValueShape& shape, const Make& make) {
  if (!shape.is_tuple()) return {make(shape)};
  Value value;
  value.elements.reserve(shape.elements.size());
  for (const ValueShape& element : shape.elements) value.elements.push_back(leaves_for(element, make));
  return value;
}

// A module's graph as it grows, and where in the module its next node stands.
class NodeMaker {
 public:
  NodeMaker(const Module& module, Notices& notices) : module(module), notices(notices) {}

  NodeId add(Node::Kind kind, const Instruction& instruction, const ValueShape& shape, std::vector<NodeId> inputs);

  // The value of the node just added, in parts if it has several results.
  Value results_of(NodeId id, const ValueShape& shape);

  // A value that no op makes.
  Value unwritten(const Instruction& instruction, const ValueShape& shape);

  std::shared_ptr<const compiler::Description> describe(const Instruction& instruction);

  [[noreturn]] void refuse(const Instruction& instruction) const;

  const Module& module;
  Notices& notices;
  ModuleGraph graph;
  RegionId region = compiler::kEntry;
  std::shared_ptr<const compiler::Description> fusion;  // The outermost one that is being inlined.
  bool in_async_call = false;

 private:
  std::unordered_map<const Instruction*, std::shared_ptr<const compiler::Description>> descriptions_;
};

}  // namespace podsim::hlo
