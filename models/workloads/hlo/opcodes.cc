#include "models/workloads/hlo/opcodes.h"

#include <unordered_map>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

using Kind = Node::Kind;

constexpr double kRandomBits = 32;

std::unordered_map<std::string_view, OpcodeTraits> make_traits() {
  const std::pair<OpcodeTraits, std::string_view> lists[] = {
      {{Kind::kLight, 0},
       "constant broadcast iota concatenate pad reverse copy reshape transpose dynamic-reshape partition-id replica-id "
       "after-all real imag complex get-dimension-size rng-get-and-update-state"},
      {{Kind::kLight, 1},
       "abs add and bitcast-convert ceil clamp compare convert count-leading-zeros floor is-finite maximum minimum "
       "multiply negate not or "
       "popcnt reduce-precision round-nearest-afz round-nearest-even select shift-left shift-right-arithmetic "
       "shift-right-logical sign stochastic-convert subtract xor map"},
      {{Kind::kLight, 0, 1},
       "acos acosh asin asinh atan2 atanh cbrt cosh cosine divide erf exponential exponential-minus-one log "
       "log-plus-one "
       "logistic power remainder rsqrt sine sinh sqrt tan tanh"},
      {{Kind::kSlice, 0}, "slice dynamic-slice gather"},
      {{Kind::kReduce, 1}, "reduce reduce-window select-and-scatter"},
      {{Kind::kReduce, kRandomBits}, "rng rng-bit-generator"},
      {{Kind::kUpdate, 0}, "dynamic-update-slice"},
      {{Kind::kUpdate, 1}, "scatter"},
      {{Kind::kMatmul, 0}, "dot convolution ragged-dot"},
      {{Kind::kOpaque, 1}, "sort topk"}};
  std::unordered_map<std::string_view, OpcodeTraits> traits;
  for (const auto& [shared, opcodes] : lists) {
    for (const std::string_view opcode : split(opcodes, ' ')) traits.emplace(opcode, shared);
  }
  return traits;
}

}  // namespace

std::optional<OpcodeTraits> traits_of(std::string_view opcode) {
  static const auto traits = make_traits();
  const auto found = traits.find(opcode);
  return found == traits.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Collective::Kind> collective_kind(std::string_view opcode) {
  if (opcode.ends_with("-start")) opcode.remove_suffix(6);
  if (opcode == "all-reduce") return Collective::ALL_REDUCE;
  if (opcode == "all-gather") return Collective::ALL_GATHER;
  if (opcode == "reduce-scatter") return Collective::REDUCE_SCATTER;
  if (opcode == "all-to-all" || opcode == "ragged-all-to-all") return Collective::ALL_TO_ALL;
  if (opcode == "collective-broadcast") return Collective::BROADCAST;
  if (opcode == "collective-permute") return Collective::PERMUTE;
  return std::nullopt;
}

bool is_view(const Instruction& instruction, bool is_compiled) {
  const std::string_view opcode = instruction.opcode;
  if (instruction.operands.empty()) return false;
  if (opcode == "custom-call") {
    const std::string_view target = instruction.attributes["custom_call_target"];
    return target == "\"AssumeGatherIndicesInBound\"" || target == "\"Sharding\"" || target == "\"LayoutConstraint\"";
  }
  if (opcode == "bitcast" || opcode == "domain" || opcode == "add-dependency" || opcode == "set-dimension-size")
    return true;
  if (opcode == "opt-barrier") return is_compiled;
  return !is_compiled && (opcode == "copy" || opcode == "reshape" || opcode == "transpose");
}

}  // namespace podsim::hlo
