#include "models/workloads/hlo/costs/choices.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/workloads/hlo/costs/known_kernels.h"
#include "models/workloads/hlo/costs/notice_codes.h"
#include "models/workloads/hlo/module/kernel_names.h"
#include "models/workloads/hlo/module/mosaic_body.h"

namespace podsim::hlo {
namespace {

// What to call all instructions like this one.
std::string general_name(const Instruction& instruction) {
  if (instruction.opcode != "custom-call") return std::string(instruction.opcode);
  return instruction.target() == "tpu_custom_call" ? kernel_name(instruction) : std::string(instruction.target());
}

// Dropless experts receive into a buffer for the worst case. On average a device receives as many rows as it sends.
std::map<std::int64_t, std::int64_t> rows_sent_by_buffer(const Module& module) {
  std::map<std::int64_t, std::int64_t> rows;
  for (const Computation& computation : module.computations) {
    for (const Instruction& exchange : computation.instructions) {
      if (exchange.opcode != "ragged-all-to-all" || exchange.operands.empty()) continue;
      const auto& sent = computation.operand_shape(exchange, 0).dimensions;
      const auto& buffer = exchange.shape.dimensions;
      if (!sent.empty() && !buffer.empty() && sent[0] > 0 && sent[0] < buffer[0]) rows.emplace(buffer[0], sent[0]);
    }
  }
  return rows;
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
    notices_.warn(kAssumedTripCount,
                  fmt::format("loop {0} has a trip count that depends on data, and is run once; to say otherwise, give "
                              "workload.hlo.trip_counts: {{{0}: N}}",
                              name));
  }
  return derived.value_or(1);
}

std::size_t Choices::branch(const Instruction& conditional, std::size_t branches,
                            const std::function<double(std::size_t)>& weigh) {
  const std::string name(conditional.name);
  if (const auto given = workload_.branches().find(name); given != workload_.branches().end()) {
    used_.insert("branches." + name);
    if (static_cast<std::size_t>(given->second) < branches) return given->second;
    throw InputError("branches." + name, fmt::format("{} has no branch {}", name, given->second),
                     fmt::format("its branches are 0 to {}", branches - 1));
  }
  std::size_t heaviest = 0;
  for (std::size_t i = 1; i < branches; ++i) {
    if (weigh(i) > weigh(heaviest)) heaviest = i;
  }
  notices_.warn(
      kAssumedBranch,
      fmt::format("conditional {0} takes its heaviest branch, {1}; to say otherwise, give workload.hlo.branches: "
                  "{{{0}: N}}",
                  name, heaviest));
  return heaviest;
}

template <typename Map>
const typename Map::mapped_type* Choices::entry_for(const Instruction& instruction, const Map& given,
                                                    const std::string& field) {
  if (given.empty()) return nullptr;
  const std::string kernel = instruction.opcode == "custom-call" ? kernel_name(instruction) : "";
  const std::string function = read_mosaic_body(instruction).value_or(MosaicBody()).function;
  for (const std::string& key : {std::string(instruction.name), kernel, function, std::string(instruction.target()),
                                 std::string(instruction.opcode)}) {
    if (const auto entry = given.find(key); !key.empty() && entry != given.end()) {
      used_.insert(join_fields(field, key));
      return &entry->second;
    }
  }
  return nullptr;
}

void Choices::keep_live_rows(const Instruction& instruction, GroupedMatmul& grouped) {
  if (const std::int64_t* given = entry_for(instruction, workload_.live_rows(), "live_rows"))
    return grouped.set_rows(*given);
  if (!rows_sent_) rows_sent_ = rows_sent_by_buffer(module_);
  const auto sent = rows_sent_->find(grouped.rows());
  if (sent == rows_sent_->end()) return;
  grouped.set_rows(sent->second);
  notices_.warn(
      kAssumedLiveRows,
      fmt::format("of the {0} rows that experts may receive, {1} are taken to be live, as many as a device sends; to "
                  "say otherwise, give workload.hlo.live_rows: {{{2}: N}}",
                  sent->first, sent->second, general_name(instruction)));
}

std::optional<Op> Choices::given_cost(const Computation& computation, const Instruction& instruction) {
  Op op;
  if (const HloWorkload::Cost* given = entry_for(instruction, workload_.costs(), "costs")) {
    *op.mutable_compute() = given->work();
    if (given->has_time()) op.set_time(given->time());
    return op;
  }
  const auto causal = workload_.has_causal() ? std::optional(workload_.causal()) : std::nullopt;
  if (auto known = known_kernel(computation, instruction, causal, notices_)) {
    if (known->has_grouped_matmul()) keep_live_rows(instruction, *known->mutable_grouped_matmul());
    return known;
  }
  if (instruction.opcode != "custom-call") return triangular_solve(computation, instruction, notices_);
  if (auto call = gpu_library_call(module_, computation, instruction, notices_)) return call;
  const auto flops = estimated(instruction, "flops");
  if (!flops) return std::nullopt;
  Compute& cost = *op.mutable_compute();
  cost.set_flops(*flops);
  cost.set_bytes(static_cast<std::int64_t>(estimated(instruction, "bytes_accessed").value_or(0)));
  cost.set_transcendentals(estimated(instruction, "transcendentals").value_or(0));
  notices_.warn(
      kCostedByEstimate,
      fmt::format("kernel {0} is taken to do the work of its cost_estimate at the chip's best rates; to give its time, "
                  "write workload.hlo.costs: {{{0}: {{time: T}}}}",
                  general_name(instruction)));
  return op;
}

void Choices::note_unknown_cost(const Instruction& instruction) {
  notices_.warn(kCostedByBytes,
                fmt::format("{0} {1} is costed by its bytes alone; to give its cost, write workload.hlo.costs: {{{1}: "
                            "{{flops: F, bytes: B}}}}",
                            instruction.opcode == "custom-call" ? "custom call" : "opcode", general_name(instruction)));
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
        if (instruction.opcode != opcode) continue;
        names.emplace_back(instruction.name);
        if (opcode == "custom-call") names.push_back(general_name(instruction));
      }
    }
    throw InputError(field + "." + *unused.begin(),
                     fmt::format("the module runs nothing named {}", in_quotes(*unused.begin())),
                     suggest(*unused.begin(), names));
  };
  check(workload_.trip_counts(), "trip_counts", "while");
  check(workload_.branches(), "branches", "conditional");
  check(workload_.costs(), "costs", "custom-call");
  check(workload_.live_rows(), "live_rows", "custom-call");
}

}  // namespace podsim::hlo
