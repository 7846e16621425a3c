#include "models/workloads/hlo/donation.h"

#include <map>
#include <set>

#include "engine/base/text.h"

namespace podsim::hlo {
namespace {

NodeId leaf_at(const Module& module, const Value& whole, std::string_view path) {
  const Value* value = &whole;
  for (const std::int64_t index : integers_in(path)) {
    value = value != nullptr && static_cast<std::size_t>(index) < value->elements.size() ? &value->elements[index]
                                                                                         : nullptr;
  }
  if (value == nullptr || !value->node)
    throw module.error(path, "a donation names an array that the entry lacks", "dump the module again");
  return *value->node;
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
    donors.emplace(graph.nodes[donor].bytes, donor);
  }
  for (const NodeId output : result.leaves()) {
    const auto donor = donors.lower_bound(graph.nodes[output].bytes);
    if (donor == donors.end() || donor->first != graph.nodes[output].bytes || !housed.insert(output).second) continue;
    donations.push_back({output, donor->second});
    donors.erase(donor);
  }
  return donations;
}

}  // namespace podsim::hlo
