#include "models/workloads/hlo/graph/donation.h"

#include <algorithm>
#include <set>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

[[noreturn]] void refuse_path(const Module& module, std::string_view path) {
  throw module.error(path, "an alias or a donation names an array that does not exist", "dump the module again");
}

Value value_at(const Module& module, const Value& whole, std::string_view path) {
  const Value* value = &whole;
  for (const std::int64_t index : integers_in(path)) {
    if (static_cast<std::size_t>(index) >= value->elements.size()) refuse_path(module, path);
    value = &value->elements[index];
  }
  return *value;
}

NodeId leaf_at(const Module& module, const Value& whole, std::string_view path) {
  const std::optional<NodeId> node = value_at(module, whole, path).node;
  if (!node) refuse_path(module, path);
  return *node;
}

}  // namespace

std::vector<compiler::Graph::Donation> find_donations(const Module& module, const ModuleGraph& graph,
                                                      const std::vector<Value>& arguments, const Value& result) {
  const Value all_arguments{.elements = arguments};
  std::vector<compiler::Graph::Donation> donations;
  std::set<NodeId> housed;
  // Entries read "{0}: (0, {}, may-alias)" and "(15, {})".
  for (const std::string_view entry : split(module.attributes["input_output_alias"], ')')) {
    const std::size_t open = entry.find('(');
    if (open == std::string_view::npos) continue;
    donations.push_back(
        {leaf_at(module, result, entry.substr(0, open)), leaf_at(module, all_arguments, entry.substr(open))});
    housed.insert(donations.back().result);
  }
  std::multimap<double, NodeId> donors;
  for (const std::string_view entry : split(module.attributes["buffer_donor"], ')')) {
    if (entry.find('(') == std::string_view::npos) continue;
    const NodeId donor = leaf_at(module, all_arguments, entry);
    donors.emplace(graph.nodes[donor].bytes(), donor);
  }
  for (const NodeId output : result.leaves()) {
    const auto donor = donors.lower_bound(graph.nodes[output].bytes());
    if (donor == donors.end() || donor->first != graph.nodes[output].bytes() || !housed.insert(output).second) continue;
    donations.push_back({output, donor->second});
    donors.erase(donor);
  }
  return donations;
}

void alias_results(const Module& module, const Instruction& kernel, const std::vector<Value>& operands,
                   const Value& result, ModuleGraph& graph) {
  for (const std::string_view entry : split(kernel.attributes["output_to_operand_aliasing"], ')')) {
    const std::size_t open = entry.find('(');
    if (open == std::string_view::npos) continue;
    const std::vector<NodeId> results = value_at(module, result, entry.substr(0, open)).leaves();
    const std::vector<NodeId> inputs = value_at(module, {.elements = operands}, entry.substr(open)).leaves();
    for (std::size_t i = 0; i < std::min(results.size(), inputs.size()); ++i) {
      if (graph.nodes[results[i]].space == graph.nodes[inputs[i]].space) graph.nodes[results[i]].overwrites = inputs[i];
    }
  }
}

}  // namespace podsim::hlo
