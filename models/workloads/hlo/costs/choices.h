#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "engine/base/notices.h"
#include "models/workloads/hlo/hlo.pb.h"
#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// Settles what a module leaves open, from the scenario if it says, and otherwise by an assumption with a warning.
class Choices {
 public:
  Choices(const Module& module, const HloWorkload& workload, Notices& notices)
      : module_(module), workload_(workload), notices_(notices) {}

  std::int64_t trips(const Instruction& loop, std::optional<std::int64_t> derived);

  // The index of the branch that a conditional takes. `weigh` gives the work of a branch.
  std::size_t branch(const Instruction& conditional, std::size_t branches,
                     const std::function<double(std::size_t)>& weigh);

  // From the scenario, from what is known of the kernel, or from its cost_estimate.
  std::optional<Op> given_cost(const Computation& computation, const Instruction& instruction);
  void note_unknown_cost(const Instruction& instruction);

  // Throws if the scenario names something that the module lacks.
  void check_all_used() const;

 private:
  // The entry that names the instruction, its kernel, its target or its opcode; null if there is none.
  template <typename Map>
  const typename Map::mapped_type* entry_for(const Instruction& instruction, const Map& given,
                                             const std::string& field);

  void keep_live_rows(const Instruction& instruction, GroupedMatmul& grouped);

  const Module& module_;
  const HloWorkload& workload_;
  Notices& notices_;
  std::set<std::string> used_;                                     // Fields of the workload.
  std::optional<std::map<std::int64_t, std::int64_t>> rows_sent_;  // By the rows of a ragged all-to-all's buffer.
};

}  // namespace podsim::hlo
