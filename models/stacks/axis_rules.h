#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/stacks/stack.pb.h"

namespace podsim {

// An AxisRule for one logical axis.
struct LogicalRule {
  std::string axis;
  std::vector<std::string> over;
};
using LogicalRules = std::vector<LogicalRule>;

struct RuleTable {
  LogicalRules rules;
  std::vector<std::string> mesh_axes;  // Empty unless it is a variant of MaxText's, which allows no others.
};

// The mesh axes that the built-in models and their rules know.
const std::vector<std::string>& known_mesh_axes();

bool is_logical_axis(std::string_view name);

// A built-in table, by its name in any spelling. Throws an InputError that its caller places.
const RuleTable& find_rules(std::string_view name);

// The changes replace all rules for their logical axes, and come last. Errors name a change by its index.
LogicalRules with_changes(LogicalRules rules, const google::protobuf::RepeatedPtrField<AxisRule>& changes);

}  // namespace podsim
