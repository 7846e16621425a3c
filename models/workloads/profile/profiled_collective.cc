#include "models/workloads/profile/profiled_collective.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "models/workloads/hlo/graph/communication.h"
#include "models/workloads/hlo/module/async_ops.h"
#include "models/workloads/hlo/module/opcodes.h"

namespace podsim {
namespace {

constexpr int kDeepestWrapper = 4;

std::optional<Collective::Kind> kind_named_in(const std::string& text) {
  const std::pair<std::string_view, Collective::Kind> words[] = {{"reduce-scatter", Collective::REDUCE_SCATTER},
                                                                 {"psum-scatter", Collective::REDUCE_SCATTER},
                                                                 {"all-gather", Collective::ALL_GATHER},
                                                                 {"all-reduce", Collective::ALL_REDUCE},
                                                                 {"psum", Collective::ALL_REDUCE},
                                                                 {"all-to-all", Collective::ALL_TO_ALL},
                                                                 {"permute", Collective::PERMUTE}};
  const std::string spelling = replace_all(text, "_", "-");
  for (const auto& [word, kind] : words) {
    if (spelling.find(word) != std::string::npos) return kind;
  }
  return std::nullopt;
}

ProfiledCollective as_written(const hlo::Module& module, const hlo::Computation& computation,
                              const hlo::Instruction& instruction, Collective::Kind kind) {
  const hlo::ValueShape& result =
      instruction.opcode.ends_with("-start") ? hlo::result_of_start(instruction) : instruction.shape;
  return {kind, hlo::collective_bytes(computation, instruction, kind, result), hlo::read_groups(module, instruction)};
}

std::optional<ProfiledCollective> in_callee(const hlo::Module& module, const hlo::Instruction& caller, int depth) {
  const auto id = module.find_computation(caller.attributes[caller.opcode.starts_with("call") ? "to_apply" : "calls"]);
  if (depth > kDeepestWrapper || !id) return std::nullopt;
  const hlo::Computation& callee = module.computations[*id];
  for (const hlo::Instruction& instruction : callee.instructions) {
    if (const auto kind = hlo::collective_kind(instruction.opcode))
      return as_written(module, callee, instruction, *kind);
  }
  const auto inner = std::ranges::find_if(
      callee.instructions, [](const auto& own) { return own.opcode == "call" || own.opcode == "fusion"; });
  return inner == callee.instructions.end() ? std::nullopt : in_callee(module, *inner, depth + 1);
}

// Without its body, a collective shows in how its result compares with its operand.
ProfiledCollective by_shapes(const LoneInstruction& lone, std::optional<Collective::Kind> kind, bool is_start) {
  double in = 0;
  for (const hlo::ValueShape* array : lone.operands()) in = std::max(in, array->bytes);
  const hlo::ValueShape& shape = lone.instruction().shape;
  const double out = (is_start && shape.elements.size() > 1 ? shape.elements[1] : shape).bytes;
  const double ways = std::round(std::max(in, out) / std::max(1.0, std::min(in, out)));
  if (!kind) kind = ways <= 1 ? Collective::ALL_REDUCE : out > in ? Collective::ALL_GATHER : Collective::REDUCE_SCATTER;
  const bool shows_group =
      (*kind == Collective::ALL_GATHER || *kind == Collective::REDUCE_SCATTER) && ways <= kMostProfiledDevices;
  return {*kind, kind == Collective::ALL_GATHER ? out : in, std::nullopt, shows_group ? static_cast<int>(ways) : 0};
}

}  // namespace

int ProfiledCollective::least_devices() const { return std::max(group_size, groups ? hlo::devices_in(*groups) : 0); }

std::optional<ProfiledCollective> collective_of(const ProfiledInstruction& profiled, const LoneInstruction& lone,
                                                const hlo::Module* module) {
  const hlo::Instruction& instruction = lone.instruction();
  if (const auto kind = hlo::collective_kind(instruction.opcode)) {
    const bool is_wrapper = !instruction.attributes["calls"].empty();
    if (!is_wrapper) return as_written(lone.module(), lone.computation(), instruction, *kind);
  }
  // Other fusions may hold a step of a collective too, but it is counted where it starts.
  const bool is_fused_start = instruction.name.starts_with("async-collective-start");
  const bool is_start = is_fused_start || instruction.opcode.ends_with("-start");
  if (!is_start && instruction.attributes["kind"] != "kCustom") return std::nullopt;
  const auto named =
      kind_named_in(fmt::format("{} {} {}", profiled.category, instruction.name,
                                instruction.attributes[instruction.opcode == "call-start" ? "to_apply" : "calls"]));
  if (auto found = module != nullptr && (is_start || named) ? in_callee(*module, instruction, 0) : std::nullopt) {
    if (named == Collective::REDUCE_SCATTER) found->kind = *named;  // It is written as an all-reduce and a slice.
    return found;
  }
  return named || is_fused_start ? std::optional(by_shapes(lone, named, is_start)) : std::nullopt;
}

}  // namespace podsim
