#include <fmt/format.h>

#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;
constexpr double kSize = 12e9;

std::string of_kind(const std::string& kind, const std::string& more = "") {
  return collective("kind: " + kind + ", size: 12 GB, " + more);
}

TEST(Ring, SendsHalfOfTheOtherShardsEachWay) {
  for (const int n : {2, 3, 8}) {
    const Summary got = run(ideal(std::to_string(n), "wrap: true", "1 us") + of_kind("all_reduce", "algorithm: ring"));
    const int hops = n / 2;
    EXPECT_THAT(got.time_s(), Near(2 * (hops * 1e-6 + (n - 1.0) / n * kSize / (2 * kLink)), 1e-9));
    EXPECT_THAT(got.link_bytes(), Near(2 * (n - 1) * kSize));
  }
}

TEST(Line, IsHeldToOneLinkAtItsEnds) {
  const Summary got = run(ideal("6") + of_kind("all_gather"));
  EXPECT_THAT(got.time_s(), Near(5.0 / 6 * kSize / kLink));
  EXPECT_EQ(got.collectives(0).algorithm(), "line");
}

TEST(EmbeddedRing, UsesTwoLinksOfEachChipOfAMesh) {
  for (const auto& [shape, n] : {std::pair("2x2", 4), {"3x4", 12}, {"2x2x4", 16}, {"3x3x2", 18}}) {
    const Summary got = run(ideal(shape) + of_kind("reduce_scatter", "algorithm: ring"));
    EXPECT_THAT(got.time_s(), Near((n - 1.0) / n * kSize / (2 * kLink))) << shape;
    EXPECT_EQ(got.collectives(0).algorithm(), "embedded_ring");
  }
}

TEST(MultiAxis, FillsAllSixLinksOfAnyTorus) {
  for (const auto& [shape, n] : {std::pair("4x4x4", 64), {"4x8x12", 384}, {"4x4x8, twisted: true", 128}}) {
    EXPECT_THAT(seconds(ideal(shape) + of_kind("all_gather")), Near((n - 1.0) / n * kSize / (6 * kLink))) << shape;
  }
}

TEST(LowLatency, CrossesTheTorusOnceForASmallAllReduce) {
  const Summary got = run(ideal("8x8x8", "", "1 us") + collective("kind: all_reduce, size: 4"));
  EXPECT_EQ(got.collectives(0).algorithm(), "low_latency");
  EXPECT_THAT(got.time_s(), Near(12e-6, 1e-3));
}

TEST(OtherKinds, MeetTheirClosedForms) {
  const std::string ring = ideal("8", "wrap: true");
  EXPECT_THAT(seconds(ring + of_kind("all_to_all")), Near(kSize * 8 / (8 * kLink)));
  EXPECT_THAT(seconds(ring + of_kind("permute")), Near(kSize / kLink));
  EXPECT_THAT(seconds(ring + of_kind("broadcast")), Near(kSize / (2 * kLink)));
  EXPECT_THAT(seconds(ring + of_kind("all_gather", "groups: [[0, 2, 4, 6], [1, 3, 5, 7]]")),
              Near(2 * 0.75 * kSize / (2 * kLink)));
}

TEST(AnyAlgorithm, NeverBeatsWhatTheFewestLinksCanBringIn) {
  for (const auto& [shape, n, links] : {std::tuple("3x5", 15, 2), {"2x2x4", 16, 3}, {"4x4x8", 128, 6}}) {
    for (const std::string algorithm : {"auto", "ring", "line", "multi_axis", "low_latency", "direct"}) {
      for (const std::string kind : {"all_reduce", "all_gather", "reduce_scatter", "broadcast"}) {
        EXPECT_GE(seconds(ideal(shape) + of_kind(kind, "algorithm: " + algorithm)) * (1 + 1e-9),
                  (n - 1.0) / n * kSize / (links * kLink))
            << shape << " " << kind << " " << algorithm;
      }
    }
  }
}

TEST(TwoDevicesOfAChip, ShareItsLinks) {
  const std::string system = ideal("4x4x4", "", "0 s", "tpu7x");
  EXPECT_THAT(seconds(system + of_kind("all_gather", "axes: x")), Near(2 * 0.75 * kSize / (2 * kLink)));
  EXPECT_THAT(seconds(system + of_kind("all_gather", "axes: core")), Near(kSize / 2 / 600e9));
}

TEST(Multislice, ReducesWithinSlicesThenSendsEachShardOnce) {
  const double within = 2 * 63.0 / 64 * kSize / (6 * kLink);
  const double between = 2 * 0.75 * kSize / 64 / 5e9;
  const Summary got = run(ideal("4x4x4", "slices: 4") + of_kind("all_reduce"));
  EXPECT_THAT(got.time_s(), Near(within + between));
  EXPECT_THAT(got.dcn_bytes(), Near(2 * 3 * kSize));
  EXPECT_THAT(seconds(ideal("4x4x4", "slices: 4, dcn_oversubscription: 3") + of_kind("all_reduce")),
              Near(within + 3 * between));
}

TEST(Cards, TalkThroughASwitchOrPcie) {
  EXPECT_THAT(seconds(ideal("8", "", "0 s", "h100") + of_kind("all_gather")), Near(7.0 / 8 * kSize / (18 * kLink)));
  EXPECT_THAT(seconds(ideal("16", "", "0 s", "h100") + of_kind("all_gather")),
              Near(7.0 / 8 * kSize / (18 * kLink) + kSize / 16 / 5e9));
  EXPECT_THAT(seconds(ideal("4", "", "0 s", "t4") + of_kind("all_gather")), Near(0.75 * kSize / 16e9));
}

TEST(OwnFabric, GetsARingAlongItsLinks) {
  const std::string system =
      ideal("4", "links: [{from: 0, to: 2}, {from: 2, to: 1}, {from: 1, to: 3}, {from: 3, to: 0}]");
  EXPECT_THAT(seconds(system + of_kind("all_gather")), Near(0.75 * kSize / (2 * kLink)));
  EXPECT_THAT(refusal(ideal("3", "links: [{from: 0, to: 1}]") + of_kind("all_gather")),
              HasSubstr("the network is cut"));
}

TEST(Reconfigure, PaysItsTimeAndThenRunsTwisted) {
  const std::string exchange = "{collective: {kind: all_to_all, size: 12 GB}}";
  const double regular = seconds(ideal("4x4x8") + program(exchange));
  EXPECT_THAT(seconds(ideal("4x4x8") + program(exchange + ", {reconfigure: {twisted: true}}, " + exchange)),
              Near(regular + 10 + regular * (220.0 / 3) / 128));
}

TEST(Faults, OneDeadLinkCostsATorusAQuarterNotAnAxis) {
  const std::string fault = "faults: [{link: {from: [0, 0, 0], to: [1, 0, 0]}, factor: 0}]";
  EXPECT_THAT(seconds(ideal("8x8x8", fault) + of_kind("all_reduce")) / seconds(ideal("8x8x8") + of_kind("all_reduce")),
              Near(1.25));
}

TEST(Faults, ACutWaitsForRecoveryOrEndsTheRun) {
  const std::string cut =
      ideal("2", "faults: [{link: {from: [0], to: [1]}, factor: 0, at: 100 ms}]") + of_kind("permute");
  EXPECT_THAT(refusal(cut), HasSubstr("no path from chip"));
  EXPECT_THAT(seconds(cut, {"system.faults[0].until=1 s"}), Near(0.9 + kSize / kLink));
  EXPECT_THAT(refusal(ideal("2x2", "faults: [{chip: [1, 1], factor: 0}]") + program("{compute: {flops: 1e12}}")),
              HasSubstr("chip [1, 1, 0] is dead"));
}

// Events fall on multiples of 20 ms. The transfer's bytes cross one link until it dies, and the three of a detour
// after.
TEST(Faults, AnyLinkMayDieAtAnyTime) {
  const std::string work = program(
      "{send: {to: 1, size: 2 GB}, devices: 0}, {recv: {from: 0, size: 2 GB}, devices: 1},"
      "{delay: 20 ms}, {collective: {kind: all_reduce, size: 1.125 GB}}, {collective: {kind: all_to_all, size: 1 GB}}");
  const Summary healthy = run(ideal("3x3") + work);
  for (int link = 0; link < 12; ++link) {
    const int x = link < 6 ? link % 2 : link % 3;
    const int y = link < 6 ? link / 2 : (link - 6) / 3;
    for (int ms = 0; ms <= 110; ms += 5) {
      const std::string fault =
          fmt::format("faults: [{{link: {{from: [{}, {}], to: [{}, {}]}}, factor: 0, at: {} ms}}]", x, y,
                      x + (link < 6 ? 1 : 0), y + (link < 6 ? 0 : 1), ms);
      const Summary folded = run(ideal("3x3", fault) + work);
      const Summary plain = run(ideal("3x3", fault) + work, {"options.fold=false"});
      EXPECT_THAT(folded.time_s(), Near(plain.time_s())) << fault;
      EXPECT_THAT(folded.link_bytes(), Near(plain.link_bytes())) << fault;
      EXPECT_THAT(folded.link_bytes(), Between(healthy.link_bytes(), 3 * healthy.link_bytes())) << fault;
      const Summary alone = run(ideal("3x3", fault) + program("{transfer: {from: 0, to: 1, size: 2 GB}}"));
      const double detoured = link == 0 ? std::max(0.0, 2e9 - kLink * ms / 1e3) : 0;
      EXPECT_THAT(alone.link_bytes(), Near(2e9 + 2 * detoured)) << fault;
    }
  }
}

}  // namespace
}  // namespace podsim::test
