#include "models/workloads/hlo/choices.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/workloads/hlo/matmul_shapes.h"
#include "models/workloads/hlo/opcodes.h"

namespace podsim::hlo {
namespace {

std::string target_of(const Instruction& instruction) {
  return replace_all(std::string(instruction.attributes["custom_call_target"]), "\"", "");
}

}  // namespace

std::int64_t Choices::trips(const Instruction& loop, std::optional<std::int64_t> derived) {
  const std::string name(loop.name);
  if (const auto given = workload_.trip_counts().find(name); given != workload_.trip_counts().end()) {
    used_.insert("trip_counts." + name);
    return given->second;
  }
  const std::string_view config = loop.attributes["backend_config"];
  if (const std::size_t at = config.find("known_trip_count"); at != std::string_view::npos) {
    if (const auto known = to_integer(nested_value(config.substr(at), "n")); known && *known >= 0) return *known;
  }
  if (!derived) {
    warnings_.add(
        fmt::format("loop {0} has a trip count that depends on data, and is run once; to say otherwise, give "
                    "workload.hlo.trip_counts: {{{0}: N}}",
                    name));
  }
  return derived.value_or(1);
}

// FLOPs, plus bytes at about the ratio of a chip's peak to its bandwidth. It only has to rank branches.
double Choices::weight(const Computation& computation, int depth) {
  constexpr double kFlopsPerByte = 100;
  constexpr int kDeepest = 100;
  if (const auto [known, is_new] = weights_.try_emplace(&computation, 0); !is_new || depth > kDeepest)
    return known->second;
  double total = 0;
  for (const Instruction& instruction : computation.instructions) {
    const auto traits = traits_of(instruction.opcode);
    if (traits && traits->kind == Node::Kind::kMatmul)
      total += matmul_of(module_, computation, instruction, warnings_).flops();
    if (collective_kind(instruction.opcode)) total += kFlopsPerByte * instruction.shape.bytes;
    if (traits) total += traits->ops_per_element * instruction.shape.count;
    for (const char* key : {"calls", "to_apply", "body", "true_computation", "false_computation"}) {
      if (!instruction.attributes[key].empty())
        total += weight(module_.computation(instruction.attributes[key]), depth + 1);
    }
  }
  return weights_[&computation] = total;
}

std::size_t Choices::branch(const Instruction& conditional, const std::vector<const Computation*>& branches) {
  const std::string name(conditional.name);
  if (const auto given = workload_.branches().find(name); given != workload_.branches().end()) {
    used_.insert("branches." + name);
    if (given->second < std::ssize(branches)) return given->second;
    throw InputError("branches." + name, fmt::format("{} has no branch {}", name, given->second),
                     fmt::format("its branches are 0 to {}", branches.size() - 1));
  }
  std::size_t heaviest = 0;
  for (std::size_t i = 1; i < branches.size(); ++i) {
    if (weight(*branches[i], 0) > weight(*branches[heaviest], 0)) heaviest = i;
  }
  warnings_.add(
      fmt::format("conditional {0} takes its heaviest branch, {1}; to say otherwise, give workload.hlo.branches: "
                  "{{{0}: N}}",
                  name, heaviest));
  return heaviest;
}

std::optional<Op> Choices::given_cost(const Computation& /*computation*/, const Instruction& instruction) {
  Op op;
  if (!workload_.costs().empty()) {
    for (const std::string& key :
         {std::string(instruction.name), target_of(instruction), std::string(instruction.opcode)}) {
      const auto given = workload_.costs().find(key);
      if (given == workload_.costs().end()) continue;
      used_.insert("costs." + key);
      *op.mutable_compute() = given->second;
      return op;
    }
  }
  if (instruction.opcode != "custom-call") return std::nullopt;
  const std::string_view config = instruction.attributes["backend_config"];
  const std::size_t at = config.find("cost_estimate");
  if (at == std::string_view::npos) return std::nullopt;
  const auto figure = [&](std::string_view key) {
    return std::clamp<std::int64_t>(to_integer(nested_value(config.substr(at), key)).value_or(0), 0,
                                    std::int64_t{1} << 60);
  };
  Compute& cost = *op.mutable_compute();
  cost.set_flops(static_cast<double>(figure("flops")));
  cost.set_bytes(figure("bytes_accessed"));
  cost.set_vector_ops(static_cast<double>(figure("transcendentals")) * traits_of("exponential")->ops_per_element);
  return op;
}

void Choices::note_unknown_cost(const Instruction& instruction) {
  const bool is_call = instruction.opcode == "custom-call";
  warnings_.add(fmt::format(
      "{0} {1} is costed by its bytes alone; to give its cost, write workload.hlo.costs: {{{1}: "
      "{{flops: F, bytes: B}}}}",
      is_call ? "custom call" : "opcode", is_call ? target_of(instruction) : std::string(instruction.opcode)));
}

void Choices::check_all_used() const {
  const auto check = [&](const auto& given, const std::string& field, std::string_view opcode) {
    std::set<std::string> unused;
    for (const auto& entry : given) {
      if (!used_.contains(field + "." + entry.first)) unused.insert(entry.first);
    }
    if (unused.empty()) return;
    std::vector<std::string> names;
    for (const Computation& computation : module_.computations) {
      for (const Instruction& instruction : computation.instructions) {
        if (instruction.opcode == opcode) names.emplace_back(instruction.name);
      }
    }
    throw InputError(field + "." + *unused.begin(),
                     fmt::format("the module runs nothing named {}", in_quotes(*unused.begin())),
                     suggest(*unused.begin(), names));
  };
  check(workload_.trip_counts(), "trip_counts", "while");
  check(workload_.branches(), "branches", "conditional");
  check(workload_.costs(), "costs", "custom-call");
}

}  // namespace podsim::hlo
