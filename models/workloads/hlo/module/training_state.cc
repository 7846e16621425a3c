#include "models/workloads/hlo/module/training_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "engine/base/text.h"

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

bool lacks_backward_pass(const Module& module) {
  return module.mentions("op_name=\"jit(") && !module.mentions("transpose(jvp");
}

// A tuple's sharding lists those of all its arrays, as in "{{replicated}, {devices=[2,4]<=[8]}}".
std::vector<std::string_view> shardings_in(std::string_view text) {
  if (!text.starts_with("{{")) return {text};
  std::vector<std::string_view> shardings;
  std::size_t begin = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{' && ++depth == 2) begin = at;
    if (text[at] == '}' && depth-- == 2) shardings.push_back(text.substr(begin, at - begin));
  }
  return shardings;
}

// In "{mesh['a'=2,'b'=4], [{'a'}, {'b':(1)2}]}", the second list has the axes, or parts of them, that split the array.
double shards_by_named_axes(std::string_view sharding) {
  const std::size_t begin = sharding.find("[{");
  if (begin == std::string_view::npos) return 1;
  const std::vector<std::string_view> parts = split(sharding.substr(begin, sharding.find("}]", begin) - begin), '\'');
  double shards = 1;
  for (std::size_t name = 1; name + 1 < parts.size(); name += 2) {
    const bool is_part = parts[name + 1].starts_with(':');
    const std::size_t declared = sharding.find(fmt::format("'{}'=", parts[name]));
    if (declared == std::string_view::npos) continue;
    const std::string_view size = is_part ? parts[name + 1].substr(parts[name + 1].find(')') + 1)
                                          : sharding.substr(declared + parts[name].size() + 3);
    shards *= static_cast<double>(leading_integer(size).value_or(1));
  }
  return shards;
}

// The first sides of "devices=[2,4,8]" split the array's dimensions. Any further ones hold copies.
std::optional<double> distinct_shards(std::string_view sharding, const ValueShape& array) {
  if (sharding.starts_with("{mesh[")) return shards_by_named_axes(sharding);
  if (sharding.starts_with("{replicated") || sharding.starts_with("{maximal")) return 1;
  const std::size_t at = sharding.find("devices=[");
  if (at == std::string_view::npos) return std::nullopt;
  const std::vector<std::int64_t> tiles = integers_in(sharding.substr(at, sharding.find(']', at) - at));
  double shards = 1;
  for (std::size_t i = 0; i < std::min(tiles.size(), array.dimensions.size()); ++i)
    shards *= static_cast<double>(std::max<std::int64_t>(1, tiles[i]));
  return shards;
}

}  // namespace

SavedState saved_state(const Module& module, int devices) {
  if (lacks_backward_pass(module)) return {};
  const Computation& entry = module.computations[module.entry];
  std::map<std::pair<std::string_view, std::vector<std::int64_t>>, int> unmatched_results;
  for (const ValueShape* array : entry.instructions[entry.root].shape.arrays())
    ++unmatched_results[{array->type, array->dimensions}];

  const double assumed_shards = module.mentions("all-gather") || module.mentions("reduce-scatter") ? devices : 1;
  SavedState state;
  for (const Instruction& instruction : entry.instructions) {
    if (instruction.opcode != "parameter") continue;
    const std::vector<const ValueShape*> arrays = instruction.shape.arrays();
    const std::vector<std::string_view> shardings = shardings_in(instruction.attributes["sharding"]);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const ValueShape& array = *arrays[i];
      if (array.count <= 1 || unmatched_results[{array.type, array.dimensions}]-- <= 0) continue;
      const auto shards = distinct_shards(i < shardings.size() ? shardings[i] : "", array);
      state.bytes += array.bytes * shards.value_or(assumed_shards);
      state.is_assumed = state.is_assumed || (!shards && devices > 1);
    }
  }
  return state;
}

double gradient_bytes(const Module& module) {
  if (lacks_backward_pass(module)) return 0;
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
