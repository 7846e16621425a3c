#include "models/workloads/hlo/shards/device_indices.h"

#include <algorithm>
#include <optional>
#include <set>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

class DeviceIndexSearch {
 public:
  explicit DeviceIndexSearch(const Module& module)
      : module_(module), found_(module.computations.size()), inputs_(module.computations.size()) {}

  // A computation stands before those that call it. The first sweep finds results, and the second parameters.
  std::vector<std::vector<bool>> run() {
    for (std::size_t i = 0; i < found_.size(); ++i) search(i);
    for (std::size_t i = found_.size(); i-- > 0;) {
      if (!inputs_[i].empty()) search(i);
    }
    return std::move(found_);
  }

 private:
  std::optional<int> callee_of(const Instruction& instruction) const {
    const std::string_view opcode = instruction.opcode;
    if (opcode != "call" && opcode != "fusion" && opcode != "while") return std::nullopt;
    return module_.find_computation(instruction.attributes[opcode == "call"    ? "to_apply"
                                                           : opcode == "while" ? "body"
                                                                               : "calls"]);
  }

  void search(std::size_t id) {
    const std::vector<Instruction>& all = module_.computations[id].instructions;
    std::vector<bool> found(all.size());
    const auto is_input = [&](std::string_view number) {
      return inputs_[id].contains(to_integer(number).value_or(-1));
    };
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Instruction& own = all[i];
      bool is_index = own.opcode == "partition-id" || own.opcode == "replica-id" ||
                      std::ranges::any_of(own.operands, [&](int operand) { return found[operand]; });
      if (own.opcode == "parameter") {
        is_index = is_input(own.literal);
      } else if (own.opcode == "get-tuple-element" && !own.operands.empty()) {
        is_index = all[own.operands[0]].opcode == "parameter" && is_input(own.attributes["index"]);
      } else if (const auto callee = callee_of(own); callee && !(own.opcode == "while" && own.operands.empty())) {
        const std::vector<int>& inputs = own.opcode == "while" ? all[own.operands[0]].operands : own.operands;
        for (std::size_t k = 0; k < inputs.size(); ++k) {
          if (found[inputs[k]]) inputs_[*callee].insert(static_cast<std::int64_t>(k));
        }
        is_index = is_index || (!found_[*callee].empty() && found_[*callee][module_.computations[*callee].root]);
      }
      found[i] = is_index && !own.shape.is_tuple();
    }
    found_[id] = std::move(found);
  }

  const Module& module_;
  std::vector<std::vector<bool>> found_;
  std::vector<std::set<std::int64_t>> inputs_;  // The parameters, or the elements of a loop's state, that are indices.
};

}  // namespace

std::vector<std::vector<bool>> find_device_indices(const Module& module) { return DeviceIndexSearch(module).run(); }

}  // namespace podsim::hlo
