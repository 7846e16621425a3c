#pragma once

#include "models/compiler/graph.h"

// What the passes over nodes share.
namespace podsim::compiler {

// Being a region's result counts as a use.
IdVector<NodeId, int> count_uses(const Graph& graph);

// Redirects every reference to a node to its replacement.
void replace_nodes(Graph& graph, const IdVector<NodeId, NodeId>& replacements);

// Puts all nodes in this order.
void renumber(Graph& graph, const std::vector<NodeId>& order);

// Leaves a node that does nothing and holds nothing.
void erase(Node& node);

// The devices and the kind of a collective: equal for two that differ only in their size.
std::string exchange_of(const Node& collective);

void resize_collective(Node& collective, double bytes);

}  // namespace podsim::compiler
