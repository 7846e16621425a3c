#include "models/workloads/hlo/module/kernel_names.h"

#include <vector>

namespace podsim::hlo {

void note_callers_of_kernels(Module& module) {
  std::vector<std::string_view> callers(module.computations.size());
  // A computation stands before those that call it.
  for (std::size_t i = module.computations.size(); i-- > 0;) {
    const std::string_view outside = callers[i];
    for (Instruction& instruction : module.computations[i].instructions) {
      if (const auto callee = module.callee_of(instruction)) {
        callers[*callee] = instruction.scopes();
      } else if (!outside.empty() && instruction.target() == "tpu_custom_call") {
        instruction.attributes.all.emplace_back("caller", outside);
      }
    }
  }
}

std::string kernel_name(const Instruction& call) {
  const std::string_view name = call.name.substr(0, call.name.find('.'));
  if (name != "pallas_call" && name != "custom-call") return std::string(name);
  std::string_view scopes = call.scopes();
  const std::size_t end = scopes.rfind("/pallas_call");
  scopes = end == std::string_view::npos ? call.attributes["caller"] : scopes.substr(0, end);
  if (scopes.empty()) return std::string(name);
  const std::string_view innermost = scopes.substr(scopes.find_last_of("/(") + 1);  // Without wrappers, as in jit(gmm).
  return std::string(innermost.substr(0, innermost.find(')')));
}

}  // namespace podsim::hlo
