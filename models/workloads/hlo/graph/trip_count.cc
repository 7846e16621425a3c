#include "models/workloads/hlo/graph/trip_count.h"

#include <algorithm>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

// Small enough that no sum or product of two overflows.
constexpr std::int64_t kLargestCounter = std::int64_t{1} << 31;

// A value over the trips of a loop.
struct Progression {
  std::int64_t start;
  std::int64_t step;
};

std::optional<Progression> progression_of(const ModuleGraph& graph, const Region& body, NodeId node) {
  const std::optional<Counter>& counter = graph.facts[node].counter;
  if (!counter) return std::nullopt;
  if (!counter->carry) return Progression{counter->offset, 0};
  for (const Region::Carry& carry : body.carries) {
    if (carry.inside != *counter->carry) continue;
    const std::optional<Counter>& initial = graph.facts[carry.initial].counter;
    const std::optional<Counter>& next = graph.facts[carry.next].counter;
    if (initial && !initial->carry && next && next->carry == carry.inside)
      return Progression{initial->offset + counter->offset, next->offset};
  }
  return std::nullopt;
}

std::optional<Counter> combine(std::string_view opcode, const Counter& a, const Counter& b) {
  if (opcode == "add" && !(a.carry && b.carry)) return Counter{a.carry ? a.carry : b.carry, a.offset + b.offset};
  if (opcode == "subtract" && !b.carry) return Counter{a.carry, a.offset - b.offset};
  if (a.carry || b.carry) return std::nullopt;
  if (opcode == "multiply") return Counter{std::nullopt, a.offset * b.offset};
  if (opcode == "divide" && b.offset != 0) return Counter{std::nullopt, a.offset / b.offset};
  if (opcode == "maximum") return Counter{std::nullopt, std::max(a.offset, b.offset)};
  if (opcode == "minimum") return Counter{std::nullopt, std::min(a.offset, b.offset)};
  return std::nullopt;
}

}  // namespace

std::optional<Counter> counter_of(const ModuleGraph& graph, const Instruction& instruction, const Node& node) {
  if (node.count() != 1 || !(instruction.shape.type.starts_with('s') || instruction.shape.type.starts_with('u')))
    return std::nullopt;
  const auto input = [&](std::size_t i) {
    return i < node.inputs.size() ? graph.facts[node.inputs[i]].counter : std::nullopt;
  };
  std::optional<Counter> counter;
  if (instruction.opcode == "constant") {
    if (const auto value = to_integer(instruction.literal)) counter = Counter{std::nullopt, *value};
  } else if (instruction.opcode == "convert" || instruction.opcode == "copy" || instruction.opcode == "reshape") {
    counter = input(0);
  } else if (input(0) && input(1)) {
    counter = combine(instruction.opcode, *input(0), *input(1));
  }
  return counter && counter->offset >= -kLargestCounter && counter->offset <= kLargestCounter ? counter : std::nullopt;
}

std::optional<std::int64_t> derive_trips(const ModuleGraph& graph, const Region& body, NodeId condition) {
  const Node& compare = graph.nodes[condition];
  const Instruction& instruction = *graph.facts[condition].instruction;
  if (instruction.opcode != "compare" || compare.inputs.size() != 2) return std::nullopt;
  const auto left = progression_of(graph, body, compare.inputs[0]);
  const auto right = progression_of(graph, body, compare.inputs[1]);
  if (!left || !right) return std::nullopt;

  // The loop runs while a gap that closes by a fixed amount in each trip is positive.
  const std::string_view direction = instruction.attributes["direction"];
  std::int64_t gap = right->start - left->start;
  std::int64_t closing = left->step - right->step;
  if (direction == "GT" || direction == "GE" || (direction == "NE" && gap < 0)) {
    gap = -gap;
    closing = -closing;
  }
  if (direction == "LE" || direction == "GE") ++gap;
  if (direction == "EQ") return std::nullopt;
  if (gap <= 0) return 0;
  if (closing <= 0 || (direction == "NE" && gap % closing != 0)) return std::nullopt;
  return (gap + closing - 1) / closing;
}

}  // namespace podsim::hlo
