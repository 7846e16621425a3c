// A sweep from the last instruction finds the shard that all readers of each array need. A sweep from the first then
// shrinks the instructions that can make that shard alone, and those between them and the slices.
#include "models/workloads/hlo/shards/own_shards.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "models/workloads/hlo/module/opcodes.h"
#include "models/workloads/hlo/module/replica_groups.h"
#include "models/workloads/hlo/shards/device_indices.h"
#include "models/workloads/hlo/shards/flat_module.h"

namespace podsim::hlo {
namespace {

struct Shard {
  std::vector<std::int64_t> ways;  // Into how many parts each dimension is cut. Empty if the whole is needed.
  bool is_for_top_k = false;

  bool is_whole() const {
    return std::ranges::all_of(ways, [](std::int64_t parts) { return parts == 1; });
  }

  // A tuple's shard is that of its elements.
  bool divides(const ValueShape& shape) const {
    const auto is_multiple = [](std::int64_t side, std::int64_t parts) { return side > 0 && side % parts == 0; };
    return shape.is_tuple() || std::ranges::equal(shape.dimensions, ways, is_multiple);
  }
};

bool is_top_k(const Instruction& instruction) { return instruction.opcode == "topk" || instruction.target() == "TopK"; }

// The dimension of an all-gather of one array.
std::optional<std::size_t> gathered_dimension(const Instruction& gather) {
  if (gather.opcode != "all-gather" || gather.operands.size() != 1) return std::nullopt;
  const std::vector<std::int64_t> listed = integers_in(gather.attributes["dimensions"]);
  if (listed.size() != 1 || static_cast<std::size_t>(listed[0]) >= gather.shape.dimensions.size()) return std::nullopt;
  return listed[0];
}

Shard shard_of_slice(const ValueShape& whole, const ValueShape& slice) {
  if (whole.dimensions.size() != slice.dimensions.size() || slice.count == 0 || whole.count == 0) return {};
  Shard shard;
  for (std::size_t i = 0; i < whole.dimensions.size(); ++i) {
    if (whole.dimensions[i] % slice.dimensions[i] != 0) return {};
    shard.ways.push_back(whole.dimensions[i] / slice.dimensions[i]);
  }
  return shard;
}

// A cut lies between two counts of row-major blocks. It falls on the dimensions that span those counts.
Shard before_reshape(Shard shard, const ValueShape& result, const ValueShape& operand) {
  std::vector<std::int64_t> ways(operand.dimensions.size(), 1);
  std::int64_t cut_begins = 1;
  for (std::size_t i = 0; i < result.dimensions.size(); cut_begins *= result.dimensions[i++]) {
    std::int64_t begins = 1;
    for (std::size_t k = 0; k < ways.size(); begins *= operand.dimensions[k++]) {
      const std::int64_t from = std::max(cut_begins, begins);
      const std::int64_t to = std::min(cut_begins * shard.ways[i], begins * operand.dimensions[k]);
      if (to <= from) continue;
      ways[k] *= to / from;
      if (to % from != 0 || operand.dimensions[k] % ways[k] != 0) return {};
    }
  }
  shard.ways = std::move(ways);
  return shard;
}

Shard before_transpose(Shard shard, const Instruction& transpose) {
  const std::vector<std::int64_t> order = integers_in(transpose.attributes["dimensions"]);
  std::vector<std::int64_t> ways(shard.ways.size(), 1);
  for (std::size_t i = 0; i < std::min(order.size(), ways.size()); ++i) {
    if (static_cast<std::size_t>(order[i]) < ways.size()) ways[order[i]] = shard.ways[i];
  }
  shard.ways = std::move(ways);
  return shard;
}

// What an instruction of one operand needs of it to make a shard of its result.
Shard needed_for(Shard shard, const Instruction& reader, const Instruction& operand) {
  if (shard.is_whole() || reader.operands.size() != 1) return {};
  if (reader.opcode == "get-tuple-element")
    return is_top_k(operand) || operand.opcode == "rng-bit-generator" ? shard : Shard();
  if (operand.shape.dimensions.empty() || operand.shape.count == 0) return {};
  const bool keeps_rank = operand.shape.dimensions.size() == shard.ways.size();
  if (is_top_k(reader)) return keeps_rank && shard.ways.back() == 1 ? Shard{shard.ways, true} : Shard();
  if (const auto dimension = gathered_dimension(reader)) {
    // Any other gather is the user's own, and its slice may be another device's shard.
    if (!shard.is_for_top_k || !keeps_rank) return {};
    shard.ways[*dimension] = 1;
    return shard;
  }
  if (reader.shape.is_tuple() || reader.shape.count != operand.shape.count) return {};
  if (reader.opcode == "transpose") return before_transpose(std::move(shard), reader);
  const auto traits = traits_of(reader);
  const bool keeps_order = is_view(reader, false) || (traits && traits->kind == Node::Kind::kLight);
  return keeps_order ? before_reshape(std::move(shard), reader.shape, operand.shape) : Shard();
}

const Instruction& first_operand(const std::vector<FlatInstruction>& all, std::size_t id) {
  return *all[all[all[id].operands[0]].origin].instruction;
}

Shard needed_through(const Shard& shard, const std::vector<FlatInstruction>& all, std::size_t id) {
  return all[id].is_alias ? shard : needed_for(shard, *all[id].instruction, first_operand(all, id));
}

bool is_state_of_generator(const std::vector<FlatInstruction>& all, std::size_t id) {
  const Instruction& own = *all[id].instruction;
  return !all[id].is_alias && own.opcode == "get-tuple-element" && own.attributes["index"] == "0" &&
         first_operand(all, id).opcode == "rng-bit-generator";
}

// The shard that each instruction's readers need; nothing if it has no reader.
std::vector<std::optional<Shard>> needed_shards(const Module& module, const std::vector<FlatInstruction>& all) {
  const std::vector<std::vector<bool>> indices = find_device_indices(module);
  const auto is_index = [&](int id) { return indices[all[id].computation][all[id].index]; };
  std::vector<std::optional<Shard>> needed(all.size());
  const auto need = [&](std::size_t id, Shard shard) {
    std::optional<Shard>& known = needed[id];
    if ((known && known->ways != shard.ways) || !shard.divides(all[id].instruction->shape)) shard = {};
    if (known && !known->is_for_top_k) shard.is_for_top_k = false;
    known = std::move(shard);
  };
  for (std::size_t i = all.size(); i-- > 0;) {
    if (all[i].is_result) need(i, {});
    const Instruction& reader = *all[i].instruction;
    const std::vector<int>& operands = all[i].operands;
    const bool only_hands_on = all[i].is_alias || reader.opcode == "tuple" || reader.opcode == "get-tuple-element";
    if (operands.empty() || (only_hands_on && !needed[i]) || is_state_of_generator(all, i)) continue;
    const bool takes_own_slice =
        reader.opcode == "dynamic-slice" && std::any_of(operands.begin() + 1, operands.end(), is_index);
    need(operands[0], takes_own_slice ? shard_of_slice(first_operand(all, i).shape, reader.shape)
                                      : needed_through(needed[i].value_or(Shard()), all, i));
    for (std::size_t k = 1; k < operands.size(); ++k) need(operands[k], {});
  }
  return needed;
}

void cut(ValueShape& shape, const Shard& shard) {
  if (shape.is_tuple() || shape.dimensions.size() != shard.ways.size()) return;
  for (std::size_t i = 0; i < shard.ways.size(); ++i) {
    shape.dimensions[i] /= shard.ways[i];
    for (double* size : {&shape.count, &shape.bytes, &shape.padded_bytes})
      *size = std::ceil(*size / static_cast<double>(shard.ways[i]));
  }
}

void cut_results(Instruction& instruction, const Shard& shard) {
  if (!instruction.shape.is_tuple()) return cut(instruction.shape, shard);
  ValueShape tuple;
  for (ValueShape& element : instruction.shape.elements) {
    const bool is_state = tuple.elements.empty() && instruction.opcode == "rng-bit-generator";
    if (!is_state) cut(element, shard);
    tuple.add_element(std::move(element));
  }
  instruction.shape = std::move(tuple);
}

std::set<const Computation*> fused_computations(const Module& module) {
  std::set<const Computation*> fused;
  for (const Computation& computation : module.computations) {
    for (const Instruction& own : computation.instructions) {
      if (own.opcode == "fusion" || own.opcode == "fusion-start")
        fused.insert(&module.computation(own.attributes["calls"]));
    }
  }
  return fused;
}

void warn_of_finer_slices(const Module& module, const Instruction& sum, const Shard& shard, Notices& notices) {
  std::int64_t ways = 1;
  for (const std::int64_t parts : shard.ways) ways *= parts;
  const Groups groups = read_groups(module, sum);
  const std::int64_t size = groups.empty() ? stated_devices(module).value_or(0) : std::ssize(groups.front());
  if (size < 2 * ways) return;
  notices.warn("gather_left_out",
               fmt::format("an all-reduce over {} devices is sliced {} ways, and is run as a reduce-scatter, "
                           "without the smaller gather that would follow",
                           size, ways));
}

void warn_of_gather(const Instruction& top_k, const Instruction& operand, Notices& notices) {
  const auto dimension = gathered_dimension(operand);
  const bool is_the_users = operand.scopes().ends_with("all_gather");
  if (!dimension || *dimension + 1 == operand.shape.dimensions.size() || is_the_users) return;
  notices.warn("partitioned_on_cpu",
               fmt::format("the CPU's partitioner gathers the whole operand of {}, which a TPU's need not; call "
                           "top_k within shard_map",
                           top_k.name));
}

// The opcode that computes only the shard of an instruction's result, if any. With `follows`, its operand has been
// shrunk already.
std::optional<std::string_view> opcode_for(const Module& module, const Shard& shard, const Instruction& own,
                                           const Instruction& operand, bool follows, Notices& notices) {
  if (own.opcode == "all-reduce" && !own.shape.is_tuple()) {
    warn_of_finer_slices(module, own, shard, notices);
    return "reduce-scatter";
  }
  if (!module.is_compiled() && (own.opcode == "rng-bit-generator" || own.opcode == "rng")) {
    notices.warn("assumed_sharded_random_bits",
                 "each device is taken to make only its own shard of random bits, as a TPU does with "
                 "--xla_tpu_spmd_rng_bit_generator_unsafe=true; without that flag it makes them whole");
    return own.opcode;
  }
  if (const auto dimension = gathered_dimension(own); dimension && shard.ways[*dimension] > 1) {
    const std::vector<std::int64_t> gathered = shard_of_slice(own.shape, operand.shape).ways;
    const bool has_its_shard = follows || needed_for(shard, own, operand).is_whole();
    if (shard.is_for_top_k && has_its_shard && !gathered.empty() && gathered[*dimension] == shard.ways[*dimension])
      return "bitcast";
    return std::nullopt;
  }
  return follows ? std::optional(own.opcode) : std::nullopt;
}

}  // namespace

std::optional<Module> with_own_shards(const Module& module, Notices& notices) {
  const std::vector<FlatInstruction> all = flatten_calls(module);
  const std::vector<std::optional<Shard>> needed = needed_shards(module, all);
  const std::set<const Computation*> fused = fused_computations(module);
  const bool is_compiled = module.is_compiled();
  std::optional<Module> changed;
  std::vector<bool> is_shrunk(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    // A compiled module is left alone, except that it writes a reduce-scatter as a fusion of an all-reduce and a slice.
    if (all[i].operands.empty() || (is_compiled && !fused.contains(&module.computations[all[i].computation]))) continue;
    const Instruction& own = *all[i].instruction;
    const Instruction& operand = first_operand(all, i);
    const Shard shard = needed[i].value_or(Shard());
    const bool follows =
        is_shrunk[all[i].operands[0]] && !needed_through(shard, all, i).is_whole() && !is_state_of_generator(all, i);
    const auto opcode = shard.is_whole() ? std::nullopt : opcode_for(module, shard, own, operand, follows, notices);
    if (!opcode) {
      if (is_top_k(own) && !is_compiled) warn_of_gather(own, operand, notices);
      continue;
    }
    if (!changed) changed = module;
    Instruction& shrunk = changed->computations[all[i].computation].instructions[all[i].index];
    shrunk.opcode = *opcode;
    cut_results(shrunk, shard);
    is_shrunk[i] = true;
  }
  return changed;
}

}  // namespace podsim::hlo
