#include "topology/routing/adaptive.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "topology/routing/shortest_paths.h"

namespace podsim {
namespace {

constexpr double kCloseEnough = 1.003;
constexpr double kMostRounds = 400;
constexpr int kRoundsOfPatience = 40;
constexpr double kLinkVisitsToRebalance = 2e7;  // About half a second.
constexpr int kMostRatesAvoided = 4;
constexpr double kLeastPrice = 1e-3;  // Of an idle link, relative to the busiest. It keeps detours short.

// The first rounds weigh many links, and later ones only the busiest.
double sharpness_in(double round) { return 20 + round; }

class Rebalancer {
 public:
  Rebalancer(const Fabric& fabric, std::span<const double> rates, std::span<const RoutedMessages> traffic)
      : fabric_(fabric),
        graph_(fabric),
        rates_(rates),
        traffic_(traffic),
        prices_(rates.size()),
        sum_(static_cast<int>(rates.size())) {
    routes_.reserve(traffic.size());
    for (const RoutedMessages& part : traffic) routes_.push_back({part.loads});
    seconds_ = seconds_by_link(routes_);
  }

  // Of each part of the traffic.
  struct Routes {
    std::vector<LinkLoad> loads;
    double detour_latency = 0;
  };
  const std::vector<Routes>& routes() const { return routes_; }
  double longest_seconds() const { return *std::max_element(seconds_.begin(), seconds_.end()); }

  // Moves a share of all bytes to the paths that they would take if the links at this factor or below were dead.
  void avoid_slow_links(double factor) {
    std::vector<char> is_avoided(rates_.size());
    for (LinkId id; id < std::ssize(rates_); ++id) {
      const Link& link = fabric_.link(id);
      if (link.is_ici() && rates_[id] / link.bandwidth <= factor)
        is_avoided[id] = is_avoided[fabric_.link_id(id / fabric_.links_per_slice(), link.reverse)] = 1;
    }
    ShortestPaths paths(fabric_, BALANCED, is_avoided);
    std::vector<Routes> detours;
    detours.reserve(traffic_.size());
    for (const RoutedMessages& part : traffic_) {
      std::optional<Routes> routes = on_shortest_paths(part.messages, paths);
      if (!routes) return;
      detours.push_back(std::move(*routes));
    }
    const std::vector<double> target = seconds_by_link(detours);
    const double longest = std::min(longest_seconds(), *std::max_element(target.begin(), target.end()));
    move_toward(detours, best_share(target, sharpness_in(kMostRounds) / longest));
  }

  // Returns false if little is left to gain.
  bool improve(double sharpness) {
    const double longest = longest_seconds();
    const double steepness = sharpness / longest;
    std::vector<double> weights(seconds_.size());
    for (std::size_t link = 0; link < weights.size(); ++link) {
      const bool is_usable = rates_[link] > 0 && fabric_.link(static_cast<int>(link)).is_ici();
      if (is_usable) weights[link] = std::max(kLeastPrice, std::exp(steepness * (seconds_[link] - longest)));
      prices_[link] = is_usable ? weights[link] / rates_[link] : HUGE_VAL;
    }
    std::vector<Routes> cheapest;
    cheapest.reserve(traffic_.size());
    for (const RoutedMessages& part : traffic_) cheapest.push_back(on_cheapest_paths(part.messages));
    const std::vector<double> target = seconds_by_link(cheapest);

    // No routing gives the links a lower weighted mean time than the cheapest paths do.
    double weighted = 0;
    double total_weight = 0;
    for (std::size_t link = 0; link < weights.size(); ++link) {
      weighted += weights[link] * target[link];
      total_weight += weights[link];
    }
    if (longest <= kCloseEnough * weighted / total_weight) return false;
    move_toward(cheapest, best_share(target, steepness));
    return true;
  }

 private:
  std::vector<double> seconds_by_link(const std::vector<Routes>& routes) const {
    std::vector<double> seconds(rates_.size());
    for (const Routes& part : routes) {
      for (const auto& [link, bytes] : part.loads) {
        if (fabric_.link(link).is_ici()) seconds[link] += bytes / rates_[link];
      }
    }
    return seconds;
  }

  // Here and in on_cheapest_paths(), the messages are sorted by source. Returns nothing if one of them has no path.
  std::optional<Routes> on_shortest_paths(const std::vector<SliceMessage>& messages, ShortestPaths& paths) {
    Routes routes;
    bool is_cut = false;
    std::vector<ShortestPaths::Target> targets;
    double usual_latency = 0;
    for (std::size_t i = 0; i < messages.size() && !is_cut; ++i) {
      const ChipId from = messages[i].from;
      targets.push_back({fabric_.node_of(messages[i].to), messages[i].bytes});
      usual_latency = std::max(usual_latency, messages[i].latency);
      if (i + 1 < messages.size() && messages[i + 1].from == from) continue;
      const auto [latency, unreachable] = paths.send(fabric_.slice_of(from), fabric_.node_of(from), targets, sum_);
      routes.detour_latency = std::max(routes.detour_latency, latency - std::exchange(usual_latency, 0));
      is_cut = unreachable.has_value();
      targets.clear();
    }
    routes.loads = take_loads(sum_);
    return is_cut ? std::nullopt : std::optional(std::move(routes));
  }

  Routes on_cheapest_paths(const std::vector<SliceMessage>& messages) {
    Routes routes;
    std::vector<int> last_link;
    for (std::size_t i = 0; i < messages.size(); ++i) {
      const SliceMessage& message = messages[i];
      const LinkId first = fabric_.link_id(fabric_.slice_of(message.from), 0);
      const Node source = fabric_.node_of(message.from);
      if (i == 0 || messages[i - 1].from != message.from)
        last_link = graph_.cheapest_paths_from(source, std::span(prices_).subspan(first));
      double latency = 0;
      for (Node here = fabric_.node_of(message.to); here != source;) {
        const Link& link = fabric_.slice_links()[last_link[here]];
        sum_.add(LinkId(first + last_link[here]), message.bytes);
        latency += link.latency;
        here = link.from;
      }
      routes.detour_latency = std::max(routes.detour_latency, latency - message.latency);
    }
    routes.loads = take_loads(sum_);
    return routes;
  }

  // The share of the way to `target` that makes the sum of exp(steepness x seconds) least, by bisection on its slope.
  double best_share(const std::vector<double>& target, double steepness) const {
    constexpr int kHalvings = 32;
    double low = 0;
    double high = 1;
    for (int i = 0; i < kHalvings; ++i) {
      const double share = (low + high) / 2;
      const auto seconds_at = [&](std::size_t link) {
        return seconds_[link] + share * (target[link] - seconds_[link]);
      };
      double longest = 0;
      for (std::size_t link = 0; link < target.size(); ++link) longest = std::max(longest, seconds_at(link));
      double slope = 0;
      for (std::size_t link = 0; link < target.size(); ++link)
        slope += (target[link] - seconds_[link]) * std::exp(steepness * (seconds_at(link) - longest));
      (slope < 0 ? low : high) = share;
    }
    return low;
  }

  void move_toward(const std::vector<Routes>& cheapest, double share) {
    if (share == 0) return;
    for (std::size_t part = 0; part < routes_.size(); ++part) {
      for (const auto& [link, bytes] : routes_[part].loads)
        sum_.add(link, fabric_.link(link).is_ici() ? (1 - share) * bytes : bytes);
      for (const auto& [link, bytes] : cheapest[part].loads) sum_.add(link, share * bytes);
      routes_[part] = {take_loads(sum_), std::max(routes_[part].detour_latency, cheapest[part].detour_latency)};
    }
    seconds_ = seconds_by_link(routes_);
  }

  const Fabric& fabric_;
  SliceGraph graph_;
  std::span<const double> rates_;
  std::span<const RoutedMessages> traffic_;
  std::vector<Routes> routes_;
  std::vector<double> seconds_;  // The busy time of each ICI link.
  std::vector<double> prices_;   // Of a byte on each link.
  LoadSum sum_;
};

// The shares of their nominal rates at which some links run, the slowest first.
std::vector<double> slow_factors(const Fabric& fabric, std::span<const double> rates) {
  std::set<double> factors;
  for (LinkId id; id < std::ssize(rates); ++id) {
    const double factor = rates[id] / fabric.link(id).bandwidth;
    if (factor > 0 && factor < 1 && fabric.link(id).is_ici()) factors.insert(factor);
  }
  return {factors.begin(),
          std::next(factors.begin(), std::min<std::ptrdiff_t>(kMostRatesAvoided, std::ssize(factors)))};
}

}  // namespace

bool rebalance(const Fabric& fabric, std::span<const double> rates, double size, std::span<RoutedMessages> traffic) {
  double searches = 0;
  for (RoutedMessages& part : traffic) {
    std::vector<SliceMessage>& messages = part.messages;
    std::stable_sort(messages.begin(), messages.end(), [](const auto& a, const auto& b) { return a.from < b.from; });
    for (std::size_t i = 0; i < messages.size(); ++i)
      searches += i == 0 || messages[i - 1].from != messages[i].from ? 1 : 0;
  }
  if (searches == 0) return true;
  Rebalancer rebalancer(fabric, rates, traffic);
  const double before = rebalancer.longest_seconds();
  for (const double factor : slow_factors(fabric, rates)) rebalancer.avoid_slow_links(factor);

  const auto rounds = static_cast<int>(std::min(kMostRounds, kLinkVisitsToRebalance / (searches * fabric.ici_links())));
  std::vector<Rebalancer::Routes> best = rebalancer.routes();
  double least = rebalancer.longest_seconds();
  for (int round = 0, last_gain = 0; round < std::min(rounds, last_gain + kRoundsOfPatience); ++round) {
    if (!rebalancer.improve(sharpness_in(round))) break;
    if (kCloseEnough * rebalancer.longest_seconds() >= least) continue;
    best = rebalancer.routes();
    least = rebalancer.longest_seconds();
    last_gain = round;
  }
  const double added_latency = std::ranges::max_element(best, {}, &Rebalancer::Routes::detour_latency)->detour_latency;
  for (std::size_t part = 0; size * (before - least) > added_latency && part < best.size(); ++part) {
    traffic[part].loads = std::move(best[part].loads);
    traffic[part].detour_latency = best[part].detour_latency;
  }
  return rounds > 0;
}

}  // namespace podsim
