#include "models/workloads/hlo/module/opcodes.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

using Kind = Node::Kind;

constexpr double kRandomBits = 32;

std::unordered_map<std::string_view, OpcodeTraits> make_traits() {
  const std::pair<OpcodeTraits, std::string_view> lists[] = {
      {{Kind::kLight, 0},
       "constant broadcast iota concatenate pad reverse copy reshape transpose dynamic-reshape partition-id replica-id "
       "real imag complex get-dimension-size rng-get-and-update-state"},
      {{Kind::kLight, 1},
       "abs add and bitcast-convert ceil clamp compare convert count-leading-zeros floor is-finite maximum minimum "
       "mulhi multiply negate not or popcnt reduce-precision round-nearest-afz round-nearest-even select shift-left "
       "shift-right-arithmetic shift-right-logical sign stochastic-convert subtract xor map"},
      {{Kind::kLight, 0, 1},
       "acos acosh asin asinh atan2 atanh cbrt cosh cosine divide erf exp2 exponential exponential-minus-one log log2 "
       "log-plus-one logistic power remainder rsqrt sine sinh sqrt tan tanh"},
      {{Kind::kSlice, 0}, "slice dynamic-slice gather"},
      {{Kind::kReduce, 1}, "reduce reduce-window select-and-scatter"},
      {{Kind::kReduce, kRandomBits}, "rng rng-bit-generator"},
      {{Kind::kUpdate, 0}, "dynamic-update-slice"},
      {{Kind::kUpdate, 1}, "scatter"},
      {{Kind::kMatmul, 0}, "dot convolution ragged-dot scaled-dot"},
      {{Kind::kLight, 2}, "batch-norm-inference"},  // With its statistics folded into a scale and an offset.
      {{Kind::kOpaque, 6}, "batch-norm-training"},
      {{Kind::kOpaque, 9}, "batch-norm-grad"},
      {{Kind::kOpaque, 1}, "sort topk fft"}};
  std::unordered_map<std::string_view, OpcodeTraits> traits;
  for (const auto& [shared, opcodes] : lists) {
    for (const std::string_view opcode : split(opcodes, ' ')) traits.emplace(opcode, shared);
  }
  return traits;
}

bool is_annotation(std::string_view target) {
  constexpr std::array kTargets = {"Sharding",
                                   "InspectSharding",
                                   "LayoutConstraint",
                                   "AssumeGatherIndicesInBound",
                                   "GatherScatterIndicesBitpacked",
                                   "Noop",
                                   "Pin",
                                   "Unpin"};
  return target.starts_with("xla.sdy.") || std::ranges::find(kTargets, target) != kTargets.end();
}

}  // namespace

std::optional<OpcodeTraits> traits_of(const Instruction& instruction) {
  const std::string_view target = instruction.target();
  const bool is_top_k = target.find("TopK") != std::string_view::npos || target == "PartialReduce";
  const std::string_view opcode = is_top_k ? "topk" : target.starts_with("X64") ? "convert" : instruction.opcode;
  static const auto traits = make_traits();
  const auto found = traits.find(opcode);
  return found == traits.end() ? std::nullopt : std::optional(found->second);
}

bool is_known_attribute(std::string_view key) {
  static const auto keys = split(
      "algorithm api_version async_execution_thread backend_config batch_group_count body branch_computations "
      "called_computations caller calls channel_id collapsed_slice_dims condition constrain_layout "
      "control-predecessors cross_program_prefetch_index custom_call_has_side_effect custom_call_target delta "
      "device_ids dim_labels dimensions direction distribution domain dynamic_slice_sizes epsilon exponent_bits "
      "false_computation feature_group_count feature_index fft_length fft_type frontend_attributes index "
      "index_vector_dim indices_are_sorted infeed_config inferred_dimension input_batching_dims inserted_window_dims "
      "iota_dimension is_composite is_host_transfer is_stable k kind largest left_side lhs_batch_dims "
      "lhs_contracting_dims lhs_ragged_dims literal lower mantissa_bits metadata offset_dims operand_batching_dims "
      "operand_layout_constraints operand_precision order origin outfeed_config outfeed_shape "
      "output_to_operand_aliasing padding padding_type parameter_replication replica_groups result_accuracy "
      "rhs_batch_dims rhs_contracting_dims rhs_group_dims scatter scatter_dims_to_operand_dims "
      "scatter_indices_batching_dims schedule select sharding slice slice_sizes source_target_pairs start_index_map "
      "start_indices_batching_dims statistics to_apply transpose_a true_computation type unique_indices unit_diagonal "
      "update_window_dims use_global_device_ids window",
      ' ');
  static const std::unordered_set<std::string_view> known(keys.begin(), keys.end());
  return known.contains(key);
}

bool does_nothing(const Instruction& instruction) {
  const std::string_view opcode = instruction.opcode;
  const std::string_view target = instruction.target();
  return opcode == "after-all" || opcode == "recv" || opcode == "send-done" || target == "AllocateBuffer" ||
         target.starts_with("PrepareAsyncCall") || is_annotation(target);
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
  if (opcode == "custom-call") return is_annotation(instruction.target());
  if (opcode == "bitcast" || opcode == "domain" || opcode == "add-dependency" || opcode == "set-dimension-size")
    return true;
  if (opcode == "opt-barrier") return is_compiled;
  return !is_compiled && (opcode == "copy" || opcode == "reshape" || opcode == "transpose");
}

}  // namespace podsim::hlo
