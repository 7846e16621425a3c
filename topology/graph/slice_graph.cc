#include "topology/graph/slice_graph.h"

#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/filtered_graph.hpp>

namespace podsim {
namespace {

using Graph = boost::compressed_sparse_row_graph<boost::directedS>;

// Edges are given in the order of the slice's links, so an edge's index is its link's.
struct IsAlive {
  std::span<const char> dead;
  bool operator()(Graph::edge_descriptor edge) const { return dead.empty() || dead[edge.idx] == 0; }
};

}  // namespace

struct SliceGraph::Boost {
  Graph graph;
};

SliceGraph::SliceGraph(const Fabric& fabric) {
  std::vector<std::pair<Node, Node>> edges;
  for (const Link& link : fabric.slice_links().first(fabric.first_link(fabric.nodes()))) {
    edges.emplace_back(link.from, link.to);
  }
  boost_ = std::make_unique<Boost>(Boost{Graph(boost::edges_are_sorted, edges.begin(), edges.end(), fabric.nodes())});
}

SliceGraph::~SliceGraph() = default;

std::vector<int> SliceGraph::hops_from(Node source, std::span<const char> dead) const {
  std::vector<int> hops(num_vertices(boost_->graph), kUnreachable);
  hops[source] = 0;
  const auto recorder = boost::make_bfs_visitor(boost::record_distances(hops.data(), boost::on_tree_edge()));
  boost::breadth_first_search(boost::make_filtered_graph(boost_->graph, IsAlive{dead}), source,
                              boost::visitor(recorder));
  return hops;
}

}  // namespace podsim
