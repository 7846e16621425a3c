#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "engine/base/random.h"
#include "models/chips/catalog.h"
#include "topology/describe.h"
#include "topology/families/optical_pod.h"
#include "topology/graph/slice_graph.h"
#include "topology/routing/router.h"

namespace podsim {
namespace {

Fabric fabric_of(const std::string& chip, const std::string& shape, bool twisted = false) {
  Layout layout;
  layout.set_shape(shape);
  layout.set_twisted(twisted);
  return {find_chip(chip).fabric(), layout};
}

Placement placement_of(const Fabric& fabric, const std::string& mesh, Notices& notices) {
  MeshSpec spec;
  spec.set_mesh(mesh);
  return {fabric, spec, notices};
}

std::vector<DeviceId> all_devices(const Fabric& fabric) {
  std::vector<DeviceId> devices(fabric.devices());
  std::iota(devices.begin(), devices.end(), DeviceId());
  return devices;
}

std::map<LinkId, double> loads_of(Router& router) {
  std::map<LinkId, double> loads;
  for (const auto& [link, bytes] : router.take().loads) loads[link] = bytes;
  return loads;
}

TEST(Slices, WrapByTheirGenerationsRule) {
  EXPECT_EQ(fabric_of("v5p", "2x4x4").wrap(), (Wrap{false, false, false}));
  EXPECT_EQ(fabric_of("v5p", "4x4x12").wrap(), (Wrap{true, true, true}));
  EXPECT_EQ(fabric_of("v5e", "8x16").wrap(), (Wrap{false, true, false}));
  EXPECT_EQ(find_slice("V5P-512").shape.text(), "4x8x8");
  EXPECT_EQ(find_slice("v5litepod-32").shape.text(2), "4x8");
}

TEST(Distances, InConstantTimeAreThoseOfASearch) {
  for (const Fabric& fabric :
       {fabric_of("v4", "4x4x8", true), fabric_of("v4", "8x4x8", true), fabric_of("v5e", "5x16")}) {
    const SliceGraph graph(fabric);
    double total = 0;
    for (Node from = 0; from < fabric.chips(); ++from) {
      const std::vector<int> hops = graph.hops_from(from);
      for (Node to = 0; to < fabric.chips(); ++to) ASSERT_EQ(fabric.torus_distance(from, to), hops[to]);
      total += std::accumulate(hops.begin(), hops.end(), 0);
    }
    Notices notices;
    EXPECT_NEAR(describe_topology(fabric, placement_of(fabric, "a=-1", notices)).mean_hops(),
                total / fabric.chips() / (fabric.chips() - 1), 1e-9);
  }
}

TEST(Routing, BalancedAllToAllLoadsTheBusiestLinkAsComputedElsewhere) {
  for (const auto& [shape, twisted, messages] :
       {std::tuple("4x4x8", false, 128.0), {"4x4x8", true, 73.33}, {"4x8x8", true, 184}, {"8x8x16", true, 1189.33}}) {
    const Fabric fabric = fabric_of("v4", shape, twisted);
    Router router(fabric, BALANCED, {}, 1);
    router.send_between_all(all_devices(fabric), 1);
    double busiest = 0;
    for (const auto& [link, bytes] : loads_of(router)) busiest = std::max(busiest, bytes);
    EXPECT_NEAR(busiest, messages, 0.01) << shape;
  }
}

TEST(Routing, TheShortcutBySymmetryEqualsRoutingEachPair) {
  for (const Fabric& fabric : {fabric_of("tpu7x", "4x4x4"), fabric_of("v4", "4x4x8", true), fabric_of("v6e", "3x16")}) {
    for (const Routing routing : {BALANCED, DIMENSION_ORDER}) {
      Router router(fabric, routing, {}, 1);
      router.send_between_all(all_devices(fabric), 1);
      auto together = loads_of(router);
      for (int pair = 0; pair < fabric.devices() * fabric.devices(); ++pair)
        router.send(DeviceId(pair / fabric.devices()), DeviceId(pair % fabric.devices()), 1);
      const auto apart = loads_of(router);
      ASSERT_EQ(together.size(), apart.size());
      for (const auto& [link, bytes] : apart) ASSERT_NEAR(together[link], bytes, 1e-9 * bytes);
    }
  }
}

TEST(Routing, ConservesBytesOnSurvivingShortestPaths) {
  const Fabric fabric = fabric_of("v5p", "4x4x4");
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<LinkId> dead;
    std::vector<char> is_dead(fabric.links_per_slice());
    for (int i = 0; i < 25; ++i) {
      const int link = random.below(6 * 64);
      dead.insert(dead.end(), {LinkId(link), LinkId(fabric.link(link).reverse)});
      is_dead[link] = is_dead[fabric.link(link).reverse] = 1;
    }
    const int from = random.below(64);
    const int to = random.below(64);
    Router router(fabric, seed % 2 == 0 ? BALANCED : DIMENSION_ORDER, dead, 1);
    router.send(DeviceId(from), DeviceId(to), 1);
    std::vector<double> surplus(64);
    surplus[from] += 1;
    surplus[to] -= 1;
    double hops = 0;
    for (const auto& [link, bytes] : loads_of(router)) {
      EXPECT_EQ(is_dead[link], 0);
      surplus[fabric.link(link).from] -= bytes;
      surplus[fabric.link(link).to] += bytes;
      hops += bytes;
    }
    EXPECT_NEAR(hops, SliceGraph(fabric).hops_from(from, is_dead)[to], 1e-9);
    for (const double left : surplus) EXPECT_NEAR(left, 0, 1e-9);
  }
}

TEST(OpticalPod, BuildsASliceOfWhicheverCubesAreFreeAndHealthy) {
  OpticalPod pod(4, 4);
  pod.set_healthy(1, false);
  EXPECT_EQ(pod.build_slice({{1, 1, 2}}, {true, true, true}, true), (std::vector{0, 2}));
  EXPECT_EQ(pod.circuit(0, 0), 2);  // Twisted: the way round x leads into the other cube.
  EXPECT_FALSE(pod.build_slice({{1, 1, 2}}, {true, true, true}, false));
  pod.release(std::vector{0, 2});
  pod.build_slice({{1, 1, 2}}, {true, true, true}, false);
  EXPECT_EQ(pod.circuit(0, 0), 0);
  EXPECT_EQ(pod.circuit(47, 0), 2);
}

TEST(Placement, FollowsJax) {
  const auto last_axis = [](const std::string& chip, const std::string& shape, const std::string& mesh,
                            std::size_t warned) {
    const Fabric fabric = fabric_of(chip, shape);
    Notices notices;
    const Placement placement = placement_of(fabric, mesh, notices);
    EXPECT_EQ(notices.all().size(), warned);
    for (int rank = 0; rank < fabric.devices(); ++rank) EXPECT_EQ(placement.rank_of(placement.device_of(rank)), rank);
    return describe_topology(fabric, placement).mesh(1).lands_on();
  };
  EXPECT_EQ(last_axis("v5p", "4x4x16", "a=16,b=16", 0), "all of x (wraps), all of y (wraps)");
  EXPECT_EQ(last_axis("v5p", "4x4x8", "a=4,b=32", 0), "all of x (wraps), all of z (wraps)");
  EXPECT_EQ(last_axis("tpu7x", "4x4x4", "a=16,b=8", 0), "all of x (wraps), both devices of a chip");
  EXPECT_EQ(last_axis("v5e", "16x16", "a=64,b=4", 1), "4 of x");
}

}  // namespace
}  // namespace podsim
