#include "topology/graph/slice_graph.h"

#include <boost/graph/boykov_kolmogorov_max_flow.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>
#include <boost/graph/filtered_graph.hpp>
#include <map>

namespace podsim {
namespace {

using Graph = boost::compressed_sparse_row_graph<boost::directedS>;

// Edges are given in the order of the slice's links, so an edge's index is its link's.
struct IsAlive {
  std::span<const char> dead;
  bool operator()(Graph::edge_descriptor edge) const { return dead.empty() || dead[edge.idx] == 0; }
};

std::vector<std::pair<Node, Node>> ends_of_links(const Fabric& fabric) {
  std::vector<std::pair<Node, Node>> ends;
  ends.reserve(fabric.ici_links());
  for (const Link& link : fabric.slice_links().first(fabric.ici_links())) ends.emplace_back(link.from, link.to);
  return ends;
}

template <typename Value>
auto by_edge(Value* values, const Graph& graph) {
  return boost::make_iterator_property_map(values, get(boost::edge_index, graph));
}

}  // namespace

struct SliceGraph::Boost {
  Graph graph;
};

SliceGraph::SliceGraph(const Fabric& fabric) : SliceGraph(fabric.nodes(), ends_of_links(fabric)) {}

SliceGraph::SliceGraph(int nodes, const std::vector<std::pair<Node, Node>>& links)
    : boost_(std::make_unique<Boost>(Boost{Graph(boost::edges_are_sorted, links.begin(), links.end(), nodes)})) {}

SliceGraph::~SliceGraph() = default;

std::vector<int> SliceGraph::hops_from(Node source, std::span<const char> dead) const {
  std::vector<int> hops(num_vertices(boost_->graph), kUnreachable);
  hops[source] = 0;
  const auto recorder = boost::make_bfs_visitor(boost::record_distances(hops.data(), boost::on_tree_edge()));
  boost::breadth_first_search(boost::make_filtered_graph(boost_->graph, IsAlive{dead}), source,
                              boost::visitor(recorder));
  return hops;
}

std::vector<int> SliceGraph::cheapest_paths_from(Node source, std::span<const double> link_costs) const {
  const Graph& graph = boost_->graph;
  std::vector<Graph::edge_descriptor> last(num_vertices(graph));
  const auto recorder =
      boost::make_dijkstra_visitor(boost::record_edge_predecessors(last.data(), boost::on_edge_relaxed()));
  boost::dijkstra_shortest_paths_no_color_map(graph, source,
                                              boost::weight_map(by_edge(link_costs.data(), graph)).visitor(recorder));
  std::vector<int> links;
  links.reserve(last.size());
  for (const auto& edge : last) links.push_back(static_cast<int>(edge.idx));
  return links;
}

// The chips of each side become one node, 0 or 1, and the switches follow those.
double bandwidth_across(const Fabric& fabric, const std::vector<bool>& is_source) {
  const int chips = fabric.chips_per_slice();
  const auto merged = [&](Node node) { return node >= chips ? node - chips + 2 : is_source[node] ? 0 : 1; };
  std::map<std::pair<Node, Node>, double> rates;
  for (const Link& link : fabric.slice_links().first(fabric.ici_links())) {
    if (merged(link.from) != merged(link.to)) rates[{merged(link.from), merged(link.to)}] += link.bandwidth;
  }
  std::vector<std::pair<Node, Node>> ends;
  std::vector<double> capacities;
  std::vector<Graph::edge_descriptor> reverses;
  ends.reserve(rates.size());
  capacities.reserve(rates.size());
  reverses.reserve(rates.size());
  for (const auto& [pair, rate] : rates) {
    ends.push_back(pair);
    capacities.push_back(rate);
  }
  for (const auto& [from, to] : ends)
    reverses.emplace_back(to, std::lower_bound(ends.begin(), ends.end(), std::pair(to, from)) - ends.begin());
  Graph graph(boost::edges_are_sorted, ends.begin(), ends.end(), fabric.nodes() - chips + 2);
  std::vector<double> residuals(ends.size());
  return boost::boykov_kolmogorov_max_flow(graph, by_edge(capacities.data(), graph), by_edge(residuals.data(), graph),
                                           by_edge(reverses.data(), graph), get(boost::vertex_index, graph), 0, 1);
}

}  // namespace podsim
