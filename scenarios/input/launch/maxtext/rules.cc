#include "scenarios/input/launch/maxtext/rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace {

constexpr const char* kSlotBatch = "activation_batch_moe";

const std::string& axis_of(const AxisRule& rule) { return rule.axes(0); }

}  // namespace

// rl.yml has no base, and repeats the rules.
bool is_from_base_yml(const Document& value) {
  const std::string file = value.place.location().file;
  return matches(file, "base.yml */base.yml") ||
         (value.key == "logical_axis_rules" && matches(file, "rl.yml */rl.yml"));
}

std::vector<std::string> maxtext_mesh_order(const std::string& rules) {
  if (!find_rules(rules).mesh_axes.empty()) return find_rules(rules).mesh_axes;
  std::vector<std::string> order;
  for (const std::string_view axis : split(maxtext_facts("mesh_order").text, ' ')) order.emplace_back(axis);
  return order;
}

void put_stage_first(std::vector<std::string>& order) {
  const auto stage = std::ranges::find(order, "stage");
  if (const auto data = std::ranges::find(order, "data"); stage != order.end() && data < stage)
    std::iter_swap(data, stage);
}

// The mesh axes that podsim lacks have one device, and `stage` splits no array.
std::vector<AxisRule> MaxTextRules::read_list(const Document& list) {
  const char* hint = "write a list of pairs, as in [[embed, [fsdp, expert]], [mlp, tensor]]";
  if (list.kind != Document::Kind::kList) throw list.error("these are no rules", hint);
  std::vector<AxisRule> rules;
  std::vector<std::string> ignored;
  for (const Document& pair : list.items) {
    if (pair.kind != Document::Kind::kList || pair.items.size() != 2) throw pair.error("this is no rule", hint);
    const std::string& name = pair.items[0].text;
    if (!is_logical_axis(name)) {
      if (!matches(name, "norm layers diloco activation_stage") && std::ranges::count(ignored, printable(name)) == 0)
        ignored.push_back(printable(name));
      continue;
    }
    AxisRule& rule = rules.emplace_back();
    rule.add_axes(name);
    const Document& over = pair.items[1];
    for (const Document& axis : over.kind == Document::Kind::kScalar ? std::vector{over} : over.items) {
      const bool is_known = std::ranges::count(known_mesh_axes(), axis.text) > 0;
      if (!is_known && maxtext_facts("axes").find(axis.text) == nullptr && !is_from_base_yml(list))
        throw axis.error(fmt::format("MaxText has no mesh axis {}", in_quotes(axis.text)),
                         suggest(axis.text, known_mesh_axes()));
      if (is_known && axis.text != "stage") rule.add_over(axis.text);
    }
  }
  if (!ignored.empty() && !is_from_base_yml(list))
    notices_.warn("ignored_rule",
                  fmt::format("podsim ignores the rules for {}, which may change the cost", join(ignored)));
  return rules;
}

void MaxTextRules::add_config(const Document& keys) {
  const Document* list = keys.find("logical_axis_rules");
  if (list == nullptr || is_off(*list)) return;
  table_ = is_from_base_yml(*list) ? "maxtext" : "replicated";
  rules_ = read_list(*list);
}

void MaxTextRules::add_changes(const Document& keys) {
  const Document* list = keys.find("logical_axis_rules");
  if (list == nullptr || is_off(*list)) return;
  const std::vector<AxisRule> own = read_list(*list);
  const Document* overrides = keys.find("override_logical_axis_rules");
  const bool replaces_all = overrides != nullptr && !is_off(*overrides);
  if (replaces_all) table_ = "replicated";
  std::erase_if(
      rules_, [&](const AxisRule& old) { return replaces_all || std::ranges::count(own, axis_of(old), axis_of) > 0; });
  rules_.insert(rules_.end(), own.begin(), own.end());
}

void MaxTextRules::choose_variant(const std::string& name) {
  if (find_rules(name).mesh_axes.empty())
    throw InputError("", fmt::format("MaxText has no variant {}", in_quotes(name)),
                     "leave the key out, and use `workload.transformer` for these rules");
  table_ = name;
  rules_.clear();
}

void MaxTextRules::shard_experts_on_fsdp() {
  add_changes(parse_argument("logical_axis_rules: [[exp, [fsdp, context]], [embed_moe, []]]", "podsim"));
}

// An axis's later rules are only fallbacks, so an axis whose first rule equals the table's needs no change.
std::vector<AxisRule> MaxTextRules::changes(bool keeps_slots_apart) const {
  const LogicalRules& usual = find_rules(table_).rules;
  std::vector<AxisRule> changed;
  for (const AxisRule& rule : rules_) {
    const auto first = std::ranges::find(rules_, axis_of(rule), axis_of);
    const auto known = std::ranges::find(usual, axis_of(rule), &LogicalRule::axis);
    const bool is_usual = known != usual.end() && std::ranges::is_permutation(known->over, first->over());
    if (!is_usual && (keeps_slots_apart || axis_of(rule) != kSlotBatch)) changed.push_back(rule);
  }
  // These tables have `expert` peeled off anyway.
  const bool is_peeled = matches(table_, "replicated cp-as-ep* ep-as-cp pipeline-large-moe shard-exp-on-fsdp");
  if (keeps_slots_apart && !is_peeled && std::ranges::count(rules_, kSlotBatch, axis_of) == 0) {
    AxisRule& rule = changed.emplace_back();
    rule.add_axes(kSlotBatch);
    for (const char* axis : {"data", "fsdp", "fsdp_transpose", "expert"}) rule.add_over(axis);
  }
  return changed;
}

}  // namespace podsim
