#pragma once

#include <algorithm>

#include "models/workloads/hlo/graph/module_graph.h"

namespace podsim::hlo {

// What an instruction returns: one node, or a tuple.
struct Value {
  std::optional<NodeId> node;
  std::vector<Value> elements;

  std::vector<NodeId> leaves() const {
    std::vector<NodeId> all;
    add_leaves(all);
    return all;
  }

  // Whether it has the shape's tuples.
  bool fits(const ValueShape& shape) const {
    return node.has_value() != shape.is_tuple() &&
           std::equal(elements.begin(), elements.end(), shape.elements.begin(), shape.elements.end(),
                      [](const Value& value, const ValueShape& element) { return value.fits(element); });
  }

  void add_leaves(std::vector<NodeId>& all) const {
    if (node) all.push_back(*node);
    for (const Value& element : elements) element.add_leaves(all);
  }
};

}  // namespace podsim::hlo
