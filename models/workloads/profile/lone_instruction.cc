#include "models/workloads/profile/lone_instruction.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/text.h"
#include "models/workloads/hlo/module/parser.h"
#include "models/workloads/hlo/module/scanner.h"

namespace podsim {
namespace {

std::string as_module(std::string_view text) {
  const hlo::Module bare{.text = text};
  hlo::Scanner scanner(bare, text);
  scanner.name();
  scanner.expect("=");
  scanner.shape();
  const bool has_operands = scanner.name() != "constant";
  scanner.expect("(");
  std::string parameters;
  std::set<std::string_view> names;
  for (scanner.skip_space(); has_operands && !scanner.accept(")"); scanner.skip_space()) {
    if (!names.empty()) scanner.expect(",");
    scanner.skip_space();
    const std::string_view rest = scanner.rest();
    scanner.shape();
    const std::string_view shape = rest.substr(0, rest.size() - scanner.rest().size());
    if (const std::string_view name = scanner.name(); names.insert(name).second)
      parameters += fmt::format("%{} = {} parameter({})\n", name, shape, names.size() - 1);
  }
  return fmt::format("HloModule lone, is_scheduled=true\nENTRY lone {{\n{}{}\n}}\n", parameters, text);
}

}  // namespace

LoneInstruction::LoneInstruction(std::string_view text)
    : text_(std::make_unique<std::string>(as_module(trim(text)))), module_(hlo::parse_module(*text_, "")) {}

std::vector<const hlo::ValueShape*> LoneInstruction::operands() const {
  std::vector<const hlo::ValueShape*> arrays;
  for (const hlo::Instruction& own : computation().instructions) {
    if (own.opcode == "parameter") std::ranges::copy(own.shape.arrays(), std::back_inserter(arrays));
  }
  return arrays;
}

}  // namespace podsim
