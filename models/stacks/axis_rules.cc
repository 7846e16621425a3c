#include "models/stacks/axis_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/embedded.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using Changes = google::protobuf::RepeatedPtrField<AxisRule>;

LogicalRules replaced(LogicalRules rules, const Changes& changes) {
  for (const AxisRule& change : changes)
    std::erase_if(rules, [&](const LogicalRule& rule) { return std::ranges::count(change.axes(), rule.axis) > 0; });
  for (const AxisRule& change : changes) {
    for (const std::string& axis : change.axes()) rules.push_back({axis, {change.over().begin(), change.over().end()}});
  }
  return rules;
}

// A table's base stands before it.
std::map<std::string, RuleTable> read_tables() {
  const std::vector<AxisRuleTables> files = parse_embedded<AxisRuleTables>({
#include "models/stacks/rules.inc"
  });
  std::map<std::string, RuleTable> tables;
  for (const AxisRuleTables& file : files) {
    for (const AxisRuleTable& table : file.tables()) {
      RuleTable& own = tables[table.name()] = table.has_base() ? tables.at(table.base()) : RuleTable();
      own.rules = replaced(own.rules, table.rules());
      own.mesh_axes.insert(own.mesh_axes.end(), table.mesh_axes().begin(), table.mesh_axes().end());
    }
  }
  return tables;
}

const std::vector<std::string>& logical_axes() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const LogicalRule& rule : find_rules("maxtext").rules) {
      if (std::ranges::count(all, rule.axis) == 0) all.push_back(rule.axis);
    }
    return all;
  }();
  return names;
}

template <typename Names>
void check_known(const Names& names, const std::vector<std::string>& known, const char* what,
                 const std::string& field) {
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      throw InputError(field, fmt::format("there is no {} axis {}", what, in_quotes(name)), suggest(name, known));
  }
}

}  // namespace

const std::vector<std::string>& known_mesh_axes() {
  static const std::vector<std::string> names = {"data",    "stage",  "fsdp",   "fsdp_transpose",
                                                 "context", "expert", "tensor", "tensor_sequence"};
  return names;
}

bool is_logical_axis(std::string_view name) { return std::ranges::count(logical_axes(), name) > 0; }

const RuleTable& find_rules(std::string_view name) {
  static const std::map<std::string, RuleTable> tables = read_tables();
  std::vector<std::string> names;
  for (const auto& [own, table] : tables) {
    if (spelling_key(own) == spelling_key(name)) return table;
    names.push_back(own);
  }
  throw InputError("", fmt::format("there is no table of rules {}", in_quotes(name)), suggest(name, names));
}

LogicalRules with_changes(LogicalRules rules, const Changes& changes) {
  for (int index = 0; index < changes.size(); ++index) {
    const std::string field = fmt::format("axis_rules[{}]", index);
    check_known(changes[index].axes(), logical_axes(), "logical", field + ".axes");
    check_known(changes[index].over(), known_mesh_axes(), "mesh", field + ".over");
    if (std::ranges::count(changes[index].over(), "stage") > 0)
      throw InputError(field + ".over", "`stage` splits only the layers", "leave it out");
  }
  return replaced(std::move(rules), changes);
}

}  // namespace podsim
