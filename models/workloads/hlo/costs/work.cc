#include "models/workloads/hlo/costs/work.h"

#include <algorithm>
#include <cmath>

#include "models/workloads/hlo/costs/tiling.h"

namespace podsim::hlo {
namespace {

bool reduces_lanes(const Instruction& instruction, const ValueShape& from) {
  const std::vector<std::int64_t> reduced = integers_in(instruction.attributes["dimensions"]);
  const std::int64_t minor = from.tile[0].length > 1 ? from.tile[0].dimension : std::ssize(from.dimensions) - 1;
  return std::ranges::find(reduced, minor) != reduced.end();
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

// The work of a comparison sort, or of keeping the best k, for each element.
double sorting_factor(const Instruction& instruction, const ValueShape& input) {
  const auto dimension = integers_in(instruction.attributes["dimensions"]);
  const ValueShape& result = instruction.shape.first();
  const bool is_known = !dimension.empty() && static_cast<std::size_t>(dimension[0]) < input.dimensions.size();
  const std::int64_t length = is_known                    ? input.dimensions[dimension[0]]
                              : result.dimensions.empty() ? 2
                                                          : result.dimensions.back();
  const double rounds = std::log2(std::max(2.0, static_cast<double>(length)));
  // A bitonic network, at one compare and a select for each operand.
  return rounds * (rounds + 1) / 2 * static_cast<double>(1 + instruction.operands.size());
}

// XLA rewrites a longer window, as of a cumulative sum, into a tree of windows of 128.
double window_taps(const Instruction& instruction) {
  constexpr double kLongestWindow = 128;
  double taps = 1;
  for (const std::int64_t side : integers_in(nested_value(instruction.attributes["window"], "size")))
    taps *= std::clamp(static_cast<double>(side), 1.0, kLongestWindow);
  return std::min(taps, 0x1p40);
}

// The operations of a reduction's or a map's own function: one for a sum, and several for an argmax.
double ops_of_function(const Module& module, const Instruction& instruction) {
  const std::string_view name = instruction.attributes["to_apply"];
  if (!module.find_computation(name)) return 1;
  double ops = 0;
  for (const Instruction& own : module.computation(name).instructions)
    ops += own.opcode == "convert" ? 0 : traits_of(own).value_or(OpcodeTraits()).ops_per_element;
  return std::max(1.0, ops);
}

}  // namespace

double elements_of(const Module& module, const Computation& computation, const Instruction& instruction,
                   const OpcodeTraits& traits) {
  constexpr double kOpsPerButterfly = 5;
  const std::string_view opcode = instruction.opcode;
  const double results = instruction.shape.count;
  if (instruction.operands.empty()) return results;
  const ValueShape& first = computation.operand_shape(instruction, 0);
  const double inputs = first.count;
  if (opcode == "reduce" || opcode == "map") return std::max(results, inputs) * ops_of_function(module, instruction);
  if (opcode == "reduce-window")
    return std::max(inputs, results * window_taps(instruction)) * ops_of_function(module, instruction);
  if (opcode == "select-and-scatter" && instruction.operands.size() > 1)
    return std::max(inputs, computation.operand_shape(instruction, 1).count * window_taps(instruction));
  if (opcode.starts_with("batch-norm")) return inputs;
  if (opcode == "fft") {
    double rounds = 0;
    for (const std::int64_t length : integers_in(instruction.attributes["fft_length"]))
      rounds += std::log2(std::max(2.0, static_cast<double>(length)));
    return kOpsPerButterfly * rounds * std::max(results, inputs);
  }
  if (traits.kind == Node::Kind::kOpaque) return inputs * sorting_factor(instruction, first);
  return traits.kind == Node::Kind::kReduce ? std::max(results, inputs) : results;
}

compiler::Work work_of(const Computation& computation, const Instruction& instruction, const OpcodeTraits& traits,
                       double elements) {
  const std::string_view opcode = instruction.opcode;
  const ValueShape& first =
      instruction.operands.empty() ? instruction.shape : computation.operand_shape(instruction, 0);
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
