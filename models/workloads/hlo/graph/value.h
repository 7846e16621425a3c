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

  // Replaces each node with what `change` makes of it.
  template <typename Change>
  void replace_leaves(const Change& change) {
    if (node) node = change(*node);
    for (Value& element : elements) element.replace_leaves(change);
  }

  // Calls `visit` with each node and the shape of its array. The value must fit the shape.
  template <typename Visit>
  void for_each_leaf(const ValueShape& shape, const Visit& visit) {
    if (node) visit(*node, shape);
    for (std::size_t i = 0; i < elements.size(); ++i) elements[i].for_each_leaf(shape.elements[i], visit);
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
