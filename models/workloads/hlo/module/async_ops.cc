#include "models/workloads/hlo/module/async_ops.h"

#include <utility>

namespace podsim::hlo {

void bind_late_operands(Computation& computation) {
  std::vector<Instruction>& all = computation.instructions;
  for (Instruction& step : all) {
    const bool is_update = step.opcode.ends_with("-update");
    if ((!is_update && !step.opcode.ends_with("-done")) || step.operands.empty()) continue;
    // An update that binds nothing only hands its start on.
    while (all[step.operands.front()].opcode.ends_with("-update") && all[step.operands.front()].operands.size() == 1)
      step.operands.front() = all[step.operands.front()].operands.front();
    Instruction& start = all[step.operands.front()];
    if (!start.opcode.ends_with("-start") || start.shape.elements.size() < 2) continue;
    ValueShape& result = start.shape.elements[1];
    const bool lacks_result = result.is_tuple() && result.elements.empty();
    if (!is_update && lacks_result) result = step.shape;
    if (!is_update || (step.operands.size() == 1 && !lacks_result)) continue;

    // The two trade places: the update becomes the start, and the start an empty tuple that nothing reads.
    step.operands.erase(step.operands.begin());
    step.operands.insert(step.operands.begin(), start.operands.begin(), start.operands.end());
    step.opcode = start.opcode;
    step.attributes = std::move(start.attributes);
    start = {.name = std::exchange(step.name, start.name), .opcode = "tuple"};
  }
}

std::optional<std::size_t> result_index(const Instruction& start) {
  if (start.opcode == "copy-start") return 0;
  const bool lists_operands = !start.shape.elements.empty() && start.shape.elements[0].is_tuple();
  return start.opcode == "all-reduce-start" && !lists_operands ? std::nullopt : std::optional<std::size_t>(1);
}

const ValueShape& result_of_start(const Instruction& start) {
  const auto index = result_index(start);
  return index && *index < start.shape.elements.size() ? start.shape.elements[*index] : start.shape;
}

Instruction started_op(const Instruction& start) {
  Instruction op = start;
  op.opcode.remove_suffix(std::string_view("-start").size());
  op.shape = result_of_start(start);
  return op;
}

}  // namespace podsim::hlo
