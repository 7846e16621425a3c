#include "models/workloads/hlo/work.h"

#include <algorithm>

#include "models/workloads/hlo/tiling.h"

namespace podsim::hlo {
namespace {

bool has_tiles(const ValueShape& shape) { return shape.tile[0].length > 1; }

bool reduces_lanes(const Instruction& instruction, const ValueShape& from) {
  const std::vector<std::int64_t> reduced = integers_in(instruction.attributes["dimensions"]);
  const std::int64_t minor = has_tiles(from) ? from.tile[0].dimension : std::ssize(from.dimensions) - 1;
  return std::find(reduced.begin(), reduced.end(), minor) != reduced.end();
}

// The slices that a gather reads, or that a scatter writes.
double count_pieces(const Instruction& instruction, const ValueShape& last_operand) {
  double each = 1;
  if (instruction.opcode == "gather") {
    for (const std::int64_t side : integers_in(instruction.attributes["slice_sizes"]))
      each *= static_cast<double>(side);
    return instruction.shape.count / std::max(1.0, each);
  }
  for (const std::int64_t dimension : integers_in(instruction.attributes["update_window_dims"])) {
    if (dimension >= 0 && dimension < std::ssize(last_operand.dimensions))
      each *= static_cast<double>(last_operand.dimensions[dimension]);
  }
  return last_operand.count / std::max(1.0, each);
}

}  // namespace

compiler::Work work_of(const Computation& computation, const Instruction& instruction, const OpcodeTraits& traits,
                       double elements) {
  const std::string_view opcode = instruction.opcode;
  const ValueShape& first =
      instruction.operands.empty() ? instruction.shape : computation.instructions[instruction.operands.front()].shape;
  if (opcode == "copy" || opcode == "reshape") return relayout_work(first, instruction.shape);
  if (opcode == "transpose")
    return relayout_work(first, instruction.shape, integers_in(instruction.attributes["dimensions"]));

  const double places = elements * register_spread(traits.kind == Node::Kind::kReduce ? first : instruction.shape);
  compiler::Work work{places * traits.ops_per_element, places * traits.transcendentals_per_element};
  if (instruction.operands.empty()) return work;
  if (opcode == "reduce" && reduces_lanes(instruction, first)) work.lane_reductions = instruction.shape.count;
  if (opcode == "gather" || opcode == "scatter")
    work.pieces = count_pieces(instruction, computation.instructions[instruction.operands.back()].shape);
  return work;
}

}  // namespace podsim::hlo
