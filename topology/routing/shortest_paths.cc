#include "topology/routing/shortest_paths.h"

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>
#include <utility>

namespace podsim {

ShortestPaths::ShortestPaths(const Fabric& fabric, Routing routing, std::span<const char> dead)
    : fabric_(fabric), routing_(routing), dead_(dead), nodes_(fabric.nodes()) {
  if (fabric.style() == Fabric::Style::kGraph) neighbour_of_.resize(fabric.nodes());
}

// Splits each target's bytes evenly over all its shortest paths: a link into v from u carries paths(u) / paths(v) of
// all that passes v. A path over the slower of parallel cables counts for less. Only nodes on those paths are visited.
// Adds nothing if a target cannot be reached.
template <typename Distance>
ShortestPaths::Delivery ShortestPaths::spread(int slice, Node source, std::span<const Target> targets,
                                              Distance from_source, LoadSum& loads) {
  const std::span<const Link> links = fabric_.slice_links();
  ++searches_;
  const auto reach = [&](Node node, int hops) {
    if (nodes_[node].search == searches_) return;
    nodes_[node] = {.search = searches_};
    at_distance_[hops].push_back(node);
  };
  int farthest = 0;
  for (const Target& target : targets) {
    const int hops = from_source(target.chip);
    if (hops == SliceGraph::kUnreachable) return {.unreachable = target.chip};
    farthest = std::max(farthest, hops);
  }
  if (std::ssize(at_distance_) <= farthest) at_distance_.resize(farthest + 1);
  reach(source, 0);
  for (const Target& target : targets) {
    reach(target.chip, from_source(target.chip));
    nodes_[target.chip].bytes += target.bytes;
  }

  path_links_.clear();
  for (int hops = farthest; hops > 0; --hops) {
    for (const Node node : at_distance_[hops]) {
      for (int back = fabric_.first_link(node); back < fabric_.first_link(node + 1); ++back) {
        ++visits_;
        if (from_source(links[back].to) != hops - 1 || is_dead(slice, back)) continue;
        path_links_.push_back(links[back].reverse);
        reach(links[back].to, hops - 1);
      }
    }
    at_distance_[hops].clear();
  }
  at_distance_[0].clear();

  nodes_[source].paths = 1;
  for (const int link : boost::adaptors::reverse(path_links_)) {
    const Visit& from = nodes_[links[link].from];
    Visit& to = nodes_[links[link].to];
    to.paths += from.paths * links[link].weight;
    if (from.paths > 0) to.latency = std::max(to.latency, from.latency + links[link].latency);
  }
  Delivery delivery;
  for (const Target& target : targets) {
    if (nodes_[target.chip].paths == 0) return {.unreachable = target.chip};
    delivery.latency = std::max(delivery.latency, nodes_[target.chip].latency);
  }
  for (const int link : path_links_) {
    Visit& from = nodes_[links[link].from];
    const Visit& to = nodes_[links[link].to];
    if (from.paths == 0) continue;
    const double bytes = to.bytes * static_cast<double>(from.paths / to.paths) * links[link].weight;
    from.bytes += bytes;
    loads.add(fabric_.link_id(slice, link), bytes);
  }
  return delivery;
}

// Always takes the first link that comes closer. Links stand in the order +x, -x, +y and so on, so on a healthy torus
// this is dimension order with ties toward plus. Between switches the target picks among those links (D-mod-k), or else
// one spine would carry everything.
template <typename Distance>
ShortestPaths::Delivery ShortestPaths::walk(int slice, Node source, const Target& target, Distance to_target,
                                            LoadSum& loads) {
  const std::span<const Link> links = fabric_.slice_links();
  path_links_.clear();
  Node here = source;
  for (int hops = to_target(source); hops > 0; --hops) {
    const auto leads_closer = [&](int link) { return to_target(links[link].to) == hops - 1 && !is_dead(slice, link); };
    int link = fabric_.first_link(here);
    const int end = fabric_.first_link(here + 1);
    while (link < end && !leads_closer(link)) ++link;
    if (link == end) break;
    visits_ += link - fabric_.first_link(here) + 1;
    if (here >= fabric_.chips_per_slice() && links[link].to >= fabric_.chips_per_slice()) {
      std::vector<int> choices;
      for (; link < end; ++link) {
        if (leads_closer(link)) choices.push_back(link);
      }
      link = choices[target.chip % choices.size()];
    }
    path_links_.push_back(link);
    here = links[link].to;
  }
  if (here != target.chip) return {.unreachable = target.chip};
  Delivery delivery;
  for (const int link : path_links_) {
    delivery.latency += links[link].latency;
    loads.add(fabric_.link_id(slice, link), target.bytes);
  }
  return delivery;
}

// Where a healthy torus's shortest paths survive, they are still the shortest, and so is a cable to a neighbour on any
// graph. Only otherwise is the graph searched.
ShortestPaths::Delivery ShortestPaths::send(int slice, Node source, std::span<const Target> targets, LoadSum& loads) {
  const auto attempt = [&](Node origin, std::span<const Target> ends, auto lay) {
    if (fabric_.style() == Fabric::Style::kTorus) {
      const Delivery delivery = lay([&](Node node) { return fabric_.torus_distance(origin, node); });
      if (!delivery.unreachable) return delivery;
    } else {
      for (int link = fabric_.first_link(origin); link < fabric_.first_link(origin + 1); ++link)
        neighbour_of_[fabric_.slice_links()[link].to] = origin;
      const Delivery delivery = lay([&](Node node) {
        return node == origin ? 0 : neighbour_of_[node] == origin ? 1 : SliceGraph::kUnreachable;
      });
      if (!delivery.unreachable) return delivery;
    }
    const bool is_searched = searched_.contains(key_of(slice, origin));
    if (!is_searched && search_near(slice, origin, ends)) {
      return lay([&](Node node) {
        return near_[node].search == near_searches_ ? near_[node].hops : SliceGraph::kUnreachable;
      });
    }
    const std::vector<int>& hops = searched_hops(slice, origin);
    return lay([&](Node node) { return hops[node]; });
  };
  if (routing_ != DIMENSION_ORDER) {
    return attempt(source, targets, [&](auto distance) { return spread(slice, source, targets, distance, loads); });
  }
  Delivery all;
  for (const Target& target : targets) {
    const Target back{source, 0};
    const Delivery one =
        attempt(target.chip, {&back, 1}, [&](auto distance) { return walk(slice, source, target, distance, loads); });
    if (one.unreachable) return one;
    all.latency = std::max(all.latency, one.latency);
  }
  return all;
}

// Most detours are short, so a search first visits only the nearest nodes. Returns whether it reached all `ends`. Small
// graphs skip this, since their full searches are cached.
bool ShortestPaths::search_near(int slice, Node from, std::span<const Target> ends) {
  constexpr std::size_t kMostNodes = 256;
  if (std::cmp_less_equal(fabric_.nodes(), 4 * kMostNodes) || ends.size() > kMostNodes) return false;
  near_.resize(fabric_.nodes());
  near_[from] = {++near_searches_, 0};
  const auto is_reached = [&](const Target& end) { return near_[end.chip].search == near_searches_; };
  std::vector<Node> queue = {from};
  for (std::size_t next = 0; !std::ranges::all_of(ends, is_reached);) {
    if (next == queue.size() || queue.size() > kMostNodes) return false;
    for (const std::size_t end_of_layer = queue.size(); next < end_of_layer; ++next) {
      const Node node = queue[next];
      for (int link = fabric_.first_link(node); link < fabric_.first_link(node + 1); ++link) {
        const Node to = fabric_.slice_links()[link].to;
        if (near_[to].search == near_searches_ || is_dead(slice, link)) continue;
        near_[to] = {near_searches_, near_[node].hops + 1};
        queue.push_back(to);
      }
    }
  }
  return true;
}

const std::vector<int>& ShortestPaths::searched_hops(int slice, Node from) {
  constexpr std::size_t kMostKept = std::size_t{1} << 24;
  const std::pair key = key_of(slice, from);
  if (const auto found = searched_.find(key); found != searched_.end()) return found->second;
  if (searched_.size() * fabric_.nodes() > kMostKept) searched_.clear();
  if (!graph_) graph_ = std::make_unique<SliceGraph>(fabric_);
  const int links = fabric_.links_per_slice();
  return searched_[key] = graph_->hops_from(from, dead_.empty() ? dead_ : dead_.subspan(slice * links, links));
}

}  // namespace podsim
