#include "models/workloads/hlo/module/gradient_size.h"

#include <algorithm>
#include <map>

namespace podsim::hlo {
namespace {

struct ArraysOfOneShape {
  int arguments = 0;
  int results = 0;
  double bytes = 0;  // Of the first argument. Weights come before their moments.
};
using ArraysByShape = std::map<std::vector<std::int64_t>, ArraysOfOneShape>;

void count_float_arrays(const ValueShape& shape, bool is_result, ArraysByShape& arrays) {
  for (const ValueShape& element : shape.elements) count_float_arrays(element, is_result, arrays);
  if (shape.count <= 1 || !shape.is_float()) return;
  ArraysOfOneShape& alike = arrays[shape.dimensions];
  if (!is_result && alike.arguments == 0) alike.bytes = shape.bytes;
  ++(is_result ? alike.results : alike.arguments);
}

}  // namespace

double gradient_bytes(const Module& module) {
  if (module.mentions("op_name=\"jit(") && !module.mentions("transpose(jvp")) return 0;
  const Computation& entry = module.computations[module.entry];
  ArraysByShape arrays;
  for (const Instruction& instruction : entry.instructions) {
    if (instruction.opcode == "parameter") count_float_arrays(instruction.shape, false, arrays);
  }
  count_float_arrays(entry.instructions[entry.root].shape, true, arrays);

  // Each weight has no moment, one or two, so arrays of every shape come in ones, pairs or threes.
  const auto updated = [](const ArraysOfOneShape& alike) { return std::min(alike.arguments, alike.results); };
  const auto come_in = [&](int size) {
    return std::ranges::all_of(arrays, [&](const auto& entry) { return updated(entry.second) % size == 0; });
  };
  double bytes = 0;
  for (const auto& [dimensions, alike] : arrays) bytes += updated(alike) * alike.bytes;
  return bytes / (come_in(3) ? 3 : come_in(2) ? 2 : 1);
}

}  // namespace podsim::hlo
