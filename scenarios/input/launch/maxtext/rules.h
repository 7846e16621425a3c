#pragma once

#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "models/stacks/axis_rules.h"
#include "scenarios/input/document.h"

namespace podsim {

bool is_from_base_yml(const Document& value);

// All axes of MaxText's mesh, in their default order or in that of a variant of the rules.
std::vector<std::string> maxtext_mesh_order(const std::string& rules);

// What MaxText does to that order in a pipeline.
void put_stage_first(std::vector<std::string>& order);

// A run's `logical_axis_rules`, as a built-in table and changes to it.
class MaxTextRules {
 public:
  explicit MaxTextRules(Notices& notices) : notices_(notices) {}

  // A config file's list replaces all rules. That of base.yml leaves the defaults of the axes that it does not name,
  // since an earlier release calls those otherwise.
  void add_config(const Document& keys);

  // The list of a model's file, or of the command line, replaces only the rules for its own axes, unless it comes with
  // `override_logical_axis_rules`.
  void add_changes(const Document& keys);

  // A value of `custom_mesh_and_rule`, which replaces all rules. Throws an InputError that its caller places.
  void choose_variant(const std::string& name);

  // `shard_exp_on_fsdp` puts whole experts on each position of `fsdp`.
  void shard_experts_on_fsdp();

  const std::string& table() const { return table_; }

  // With `keeps_slots_apart`, experts have a capacity and `expert` is not peeled off their slots' batch.
  std::vector<AxisRule> changes(bool keeps_slots_apart) const;

 private:
  std::vector<AxisRule> read_list(const Document& list);

  Notices& notices_;
  std::string table_ = "maxtext";
  std::vector<AxisRule> rules_;  // Each has one logical axis.
};

}  // namespace podsim
