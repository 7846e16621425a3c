#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "topology/graph/link_loads.h"
#include "topology/graph/slice_graph.h"

namespace podsim {

// Lays traffic on the surviving shortest ICI paths within a slice.
class ShortestPaths {
 public:
  struct Target {
    Node chip;
    double bytes;
  };
  struct Delivery {
    double latency = 0;  // Of the slowest path used.
    std::optional<Node> unreachable;
  };

  // `dead` is empty, or has a flag for each link of each slice that is asked about.
  ShortestPaths(const Fabric& fabric, Routing routing, std::span<const char> dead);

  Delivery send(int slice, Node source, std::span<const Target> targets, LoadSum& loads);

  // Links looked at so far: a measure of effort.
  std::int64_t visits() const { return visits_; }

 private:
  struct Visit {
    std::int64_t search = 0;
    long double paths = 0;  // Counts outgrow a double on large meshes.
    double bytes = 0;
    double latency = 0;
  };

  struct Near {
    std::int64_t search = 0;
    int hops = 0;
  };

  template <typename Distance>
  Delivery spread(int slice, Node source, std::span<const Target> targets, Distance from_source, LoadSum& loads);
  template <typename Distance>
  Delivery walk(int slice, Node source, const Target& target, Distance to_target, LoadSum& loads);

  bool is_dead(int slice, int link) const {
    return !dead_.empty() && dead_[slice * fabric_.links_per_slice() + link] != 0;
  }
  std::pair<int, Node> key_of(int slice, Node from) const { return {dead_.empty() ? 0 : slice, from}; }
  bool search_near(int slice, Node from, std::span<const Target> ends);
  const std::vector<int>& searched_hops(int slice, Node from);

  const Fabric& fabric_;
  Routing routing_;
  std::span<const char> dead_;
  std::unique_ptr<SliceGraph> graph_;
  std::map<std::pair<int, Node>, std::vector<int>> searched_;
  std::vector<Visit> nodes_;
  std::vector<Near> near_;
  std::int64_t near_searches_ = 0;
  std::vector<std::optional<Node>> neighbour_of_;  // For each node, the last origin that had a cable to it.
  std::vector<std::vector<Node>> at_distance_;
  std::vector<int> path_links_;
  std::int64_t searches_ = 0;
  std::int64_t visits_ = 0;
};

}  // namespace podsim
