#include "models/workloads/hlo/work.h"

#include <algorithm>

namespace podsim::hlo {
namespace {

bool has_tiles(const ValueShape& shape) { return shape.tile[0].length > 1; }

// Whether a copy, a transpose or a reshape moves numbers between the tiles or within them.
bool changes_tiles(const Instruction& instruction, const ValueShape& from) {
  const ValueShape& to = instruction.shape;
  if (!has_tiles(from) || !has_tiles(to)) return false;
  const std::vector<std::int64_t> order = instruction.opcode == "transpose"
                                              ? integers_in(instruction.attributes["dimensions"])
                                              : std::vector<std::int64_t>();
  for (std::size_t i = 0; i < to.tile.size(); ++i) {
    const std::size_t own = to.tile[i].dimension;
    const std::size_t old = from.tile[i].dimension;
    if (own >= to.dimensions.size() || old >= from.dimensions.size() || to.tile[i].length != from.tile[i].length)
      return true;
    const bool is_kept = instruction.opcode == "reshape"
                             ? to.dimensions[own] == from.dimensions[old]
                             : (own < order.size() ? static_cast<std::size_t>(order[own]) : own) == old;
    if (!is_kept) return true;
  }
  return false;
}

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
  compiler::Work work{elements * traits.ops_per_element, elements * traits.transcendentals_per_element};
  if (instruction.operands.empty()) return work;
  const std::string_view opcode = instruction.opcode;
  const ValueShape& first = computation.instructions[instruction.operands.front()].shape;
  if ((opcode == "copy" || opcode == "transpose" || opcode == "reshape") && changes_tiles(instruction, first))
    work.relaid_bytes = instruction.shape.padded_bytes;
  if (opcode == "reduce" && reduces_lanes(instruction, first)) work.lane_reductions = instruction.shape.count;
  if (opcode == "gather" || opcode == "scatter")
    work.pieces = count_pieces(instruction, computation.instructions[instruction.operands.back()].shape);
  return work;
}

}  // namespace podsim::hlo
