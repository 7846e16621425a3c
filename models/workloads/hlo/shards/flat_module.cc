#include "models/workloads/hlo/shards/flat_module.h"

#include <optional>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

class Flattener {
 public:
  explicit Flattener(const Module& module)
      : module_(module), calls_(module.computations.size()), is_listed_(module.computations.size()) {
    for (const Computation& computation : module.computations) {
      for (const Instruction& own : computation.instructions) {
        if (const auto callee = module_.callee_of(own)) ++calls_[*callee];
      }
    }
  }

  // A computation stands before those that call it.
  std::vector<FlatInstruction> run() {
    for (auto id = static_cast<int>(calls_.size()); id-- > 0;) {
      if (is_listed_[id]) continue;
      const int root = list(id, {}, 0);
      all_[root].is_result = true;
    }
    return std::move(all_);
  }

 private:
  static std::optional<int> numbered(const std::vector<int>& places, std::string_view number) {
    const auto index = static_cast<std::size_t>(to_integer(number).value_or(-1));
    return index < places.size() ? std::optional(places[index]) : std::nullopt;
  }

  // Returns the place of its root.
  int list(int id, const std::vector<int>& arguments, int depth) {
    constexpr int kDeepest = 100;
    is_listed_[id] = true;
    const Computation& computation = module_.computations[id];
    std::vector<int> places;
    for (const Instruction& own : computation.instructions) {
      FlatInstruction flat{&own, id, static_cast<int>(places.size())};
      for (const int operand : own.operands) flat.operands.push_back(places[operand]);
      std::optional<int> same;
      if (own.opcode == "parameter") {
        same = numbered(arguments, own.literal);
      } else if (own.opcode == "get-tuple-element" && !own.operands.empty()) {
        const FlatInstruction& tuple = all_[all_[flat.operands[0]].origin];
        if (tuple.instruction->opcode == "tuple") same = numbered(tuple.operands, own.attributes["index"]);
      } else if (const auto callee = module_.callee_of(own);
                 callee && calls_[*callee] == 1 && !is_listed_[*callee] && depth < kDeepest) {
        same = list(*callee, flat.operands, depth + 1);
      }
      places.push_back(static_cast<int>(all_.size()));
      flat.is_alias = same.has_value();
      flat.origin = same ? all_[*same].origin : places.back();
      if (same) flat.operands = {*same};
      all_.push_back(std::move(flat));
    }
    return places[computation.root];
  }

  const Module& module_;
  std::vector<int> calls_;  // Of each computation.
  std::vector<bool> is_listed_;
  std::vector<FlatInstruction> all_;
};

}  // namespace

std::vector<FlatInstruction> flatten_calls(const Module& module) { return Flattener(module).run(); }

}  // namespace podsim::hlo
