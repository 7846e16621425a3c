#include "models/workloads/hlo/shards/device_indices.h"

#include <algorithm>
#include <optional>
#include <set>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

using Found = std::vector<std::vector<bool>>;
using Inputs = std::set<std::int64_t>;  // The parameters, or the elements of a loop's state, that are indices.

std::optional<int> body_of(const Module& module, const Instruction& own) {
  if (own.opcode == "fusion") return module.find_computation(own.attributes["calls"]);
  if (own.opcode == "while" && !own.operands.empty()) return module.find_computation(own.attributes["body"]);
  return module.callee_of(own);
}

// Marks the indices of one computation, and adds to the inputs of those that it calls.
void mark_indices(const Module& module, std::size_t id, Found& found, std::vector<Inputs>& inputs) {
  const std::vector<Instruction>& all = module.computations[id].instructions;
  std::vector<bool> marks(all.size());
  const auto is_input = [&](std::string_view number) { return inputs[id].contains(to_integer(number).value_or(-1)); };
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Instruction& own = all[i];
    bool is_index = own.opcode == "partition-id" || own.opcode == "replica-id" ||
                    std::ranges::any_of(own.operands, [&](int operand) { return marks[operand]; });
    if (own.opcode == "parameter") {
      is_index = is_input(own.literal);
    } else if (own.opcode == "get-tuple-element" && !own.operands.empty()) {
      is_index = all[own.operands[0]].opcode == "parameter" && is_input(own.attributes["index"]);
    } else if (const auto callee = body_of(module, own)) {
      const std::vector<int>& passed = own.opcode == "while" ? all[own.operands[0]].operands : own.operands;
      for (std::int64_t k = 0; k < std::ssize(passed); ++k) {
        if (marks[passed[k]]) inputs[*callee].insert(k);
      }
      is_index = is_index || (!found[*callee].empty() && found[*callee][module.computations[*callee].root]);
    }
    marks[i] = is_index && !own.shape.is_tuple();
  }
  found[id] = std::move(marks);
}

}  // namespace

// A computation stands before those that call it. The first sweep finds results, and the second parameters.
Found find_device_indices(const Module& module) {
  Found found(module.computations.size());
  std::vector<Inputs> inputs(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) mark_indices(module, i, found, inputs);
  for (std::size_t i = found.size(); i-- > 0;) {
    if (!inputs[i].empty()) mark_indices(module, i, found, inputs);
  }
  return found;
}

}  // namespace podsim::hlo
