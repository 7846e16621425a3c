#include <fmt/format.h>

#include "engine/base/random.h"
#include "engine/base/text.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

double matmul_seconds(const std::string& chip, const std::string& fields, const std::string& hbm = "1 PB/s") {
  return seconds(ideal("1", "", "0 s", chip) + program("{matmul: {" + fields + "}}"),
                 {"system.override.hbm_bandwidth=" + hbm});
}

TEST(Matmul, PadsToTilesAndPaysForPassesAndWeightLoads) {
  const double whole = 2.0 * 4096 * 4096 * 4096 / 197e12;
  EXPECT_THAT(matmul_seconds("v5e", "m: 4096, k: 3969, n: 4096"), Near(whole));
  EXPECT_THAT(matmul_seconds("v5e", "m: 4096, k: 4096, n: 4096, dtype: f32, precision: highest"), Near(6 * whole));
  EXPECT_THAT(matmul_seconds("v5e", "m: 4096, k: 4096, n: 4096, density: 0.25"), Near(whole / 4));
  EXPECT_THAT(matmul_seconds("v5e", "m: 4096, k: 4096, n: 4096, density: 0.25, block: 1"), Near(whole));
  EXPECT_THAT(matmul_seconds("v5e", "m: 8, k: 4096, n: 4096"), Near(whole * 64 / 4096));
  EXPECT_THAT(matmul_seconds("tpu7x", "m: 4096, k: 4096, n: 4096"), Near(whole * 197 / (2307.0 / 2)));
}

TEST(Matmul, OnV1StreamsOnlyItsWeights) {
  EXPECT_THAT(matmul_seconds("v1", "m: 200, k: 2048, n: 2048, dtype: int8", "34 GB/s"), Near(2048 * 2048 / 34e9));
  EXPECT_THAT(refusal(ideal("1", "", "0 s", "v1") + program("{matmul: {m: 1, k: 1, n: 1}}")), HasSubstr("only int8"));
  EXPECT_THAT(warnings_of(run(ideal("1", "", "0 s", "v3") + program("{matmul: {m: 1, k: 1, n: 1, dtype: int8}}"))),
              HasSubstr("run as bf16"));
}

TEST(Executor, LetsACollectiveCompeteWithComputeForHbm) {
  // The permute reads and writes each byte, and is held by HBM. So both take 0.2 s alone.
  const std::string system = "system: {chip: v5p, shape: 2, override: {hbm_bandwidth: 10 GB/s, hbm_efficiency: 1}}\n";
  EXPECT_THAT(
      seconds(system + program("{collective: {kind: permute, size: 1 GB}, async: true}, {compute: {bytes: 2 GB}}")),
      Near(0.4, 1e-3));
}

TEST(Executor, RunsOneComputeOpAtATimeTheEarliestReady) {
  const std::string ops =
      "{name: wait, delay: 1 s, async: true}, {name: late, compute: {}, time: 1 s, async: true, after: wait},"
      "{compute: {}, time: 2 s, async: true}, {delay: 5 s, after: late}";
  EXPECT_THAT(seconds(ideal("1") + program(ops)), Near(2 + 1 + 5));
}

TEST(Executor, AfterReachesBackATripAndRepeatsMayBeAsync) {
  EXPECT_THAT(
      seconds(ideal("1") + program("{repeat: {times: 4, ops: [{name: a, delay: 1 s, async: true, after: a}]}}")),
      Near(4));
  EXPECT_THAT(
      seconds(
          ideal("1") +
          program("{repeat: {times: 3, ops: [{delay: 1 s}]}, async: true}, {delay: 2 s}, {delay: 1 s, fence: true}")),
      Near(4));
}

TEST(Executor, AfterARepeatWaitsForAllThatItIssued) {
  EXPECT_THAT(
      seconds(ideal("1") + program("{name: r, repeat: {times: 3, ops: [{compute: {}, time: 1 s, async: true}]}}, "
                                   "{delay: 1 s}, {delay: 2 s, after: r}")),
      Near(3 + 2));
}

TEST(Executor, RefusesWhatWouldSilentlyMeanSomethingElse) {
  EXPECT_THAT(refusal(ideal("2") + program("{name: a, delay: 1 s, devices: 0}, {delay: 1 s, after: a, devices: 1}")),
              HasSubstr("only on other devices"));
  EXPECT_THAT(refusal(ideal("2") + program("{delay: 1 s, devices: []}")), HasSubstr("`devices` is empty"));
  EXPECT_THAT(refusal(ideal("2") + collective("kind: permute, size: 1, pairs: []")), HasSubstr("`pairs` is empty"));
  EXPECT_THAT(refusal(ideal("2") + program("{delay: 1 s}"), {"system.faults[1].factor=0"}), HasSubstr("0 items"));
  EXPECT_THAT(warnings_of(run(ideal("1") + program("{compute: {flops: 1e15}, time: 1 ms}"))),
              HasSubstr("could not do"));
}

TEST(Executor, PipelinesSendsAlongAnAxis) {
  const std::string ops =
      "{recv: {from_previous: s, size: 50 GB}, where: {s: 1}}, {delay: 2 s}, {send: {to_next: s, size: 50 GB}, where: "
      "{s: 0}}";
  const Summary got = run(ideal("4x4x2") + "mesh: s=2,d=16\n" + program(ops));
  EXPECT_THAT(got.time_s(), Near(2 + 1 + 2));
  EXPECT_THAT(got.exposed_comm_s(), Near((1 + 3) / 2.0));
  EXPECT_EQ(got.engine().rows(), 2);
}

TEST(Executor, TracksMemoryAsAStackForEachName) {
  const std::string ops =
      "{repeat: {times: 3, ops: [{name: a, allocate: 40 GiB}]}}, {repeat: {times: 3, ops: [{free: a}]}}";
  const Summary got = run(ideal("1") + program(ops + ", {allocate: 1 GiB}"));
  EXPECT_EQ(got.hbm_peak_bytes(), 120LL << 30);
  EXPECT_THAT(warnings_of(got), HasSubstr("25 GiB more"));
  EXPECT_THAT(refusal(ideal("1") + program(ops + ", {free: a}")), HasSubstr("freed twice"));
}

TEST(Executor, FreesInProgramOrderWhatIsAsyncAndWaitsForNothing) {
  const std::string ops =
      "{delay: 1 s, async: true}, {name: a, allocate: 2 GB, async: true}, {free: a, async: true}, {allocate: 1 GB}";
  EXPECT_EQ(run(ideal("1") + program(ops)).hbm_peak_bytes(), 2'000'000'000);
}

TEST(Executor, NamesWhoWaitsAndWhoDisagrees) {
  EXPECT_THAT(refusal(ideal("4") + program("{name: sum, collective: {kind: all_reduce, size: 8}, devices: [0, 1, 2]}")),
              AllOf(HasSubstr("deadlock"), HasSubstr("\"sum\""), HasSubstr("device 3 to join")));
  EXPECT_THAT(
      refusal(ideal("2") + program("{send: {to: 1, size: 8}, devices: 0}, {recv: {from: 0, size: 9}, devices: 1}")),
      HasSubstr("disagree"));
  EXPECT_THAT(refusal(ideal("1") + program("{repeat: {times: 1e12, ops: [{delay: 0 s}]}}")), HasSubstr("limit"));
}

TEST(Jitter, AddsTheMeanOfAHalfNormalAndFollowsItsSeed) {
  const std::string scenario =
      ideal("1") + "options: {jitter: 0.1}\n" + program("{repeat: {times: 10000, ops: [{compute: {}, time: 1 ms}]}}");
  EXPECT_THAT(seconds(scenario), Near(10 * (1 + 0.1 * std::sqrt(2 / std::numbers::pi)), 2e-3));
  EXPECT_EQ(seconds(scenario), seconds(scenario));
  EXPECT_NE(seconds(scenario), seconds(scenario, {"options.seed=2"}));
}

std::string random_op(Random& random) {
  const int size = 1'000'000 + random.below(100'000'000);
  const std::string async = one_of(random, {"true", "false"});
  const std::string axis = one_of(random, {"a", "b"});
  switch (random.below(8)) {
    case 0: return fmt::format("{{compute: {{flops: {}e3, bytes: {}}}, async: {}}}", size, 10 * size, async);
    case 1: return fmt::format("{{delay: {} ps, where: {{{}: 1}}}}", size, axis);
    case 2:
      return fmt::format(
          "{{send: {{to_next: {0}, size: {1}}}, async: true}}, {{recv: {{from_previous: {0}, size: {1}}}}}", axis,
          size);
    case 3: return fmt::format("{{to_host: {}, async: {}}}", size / 10, async);
    case 4:
      if (random.below(3) == 0)
        return fmt::format("{{collective: {{kind: permute, size: {}, pairs: [[0, 5], [3, 1]]}}, fence: {}}}", size,
                           async);
      [[fallthrough]];
    default:
      return fmt::format(
          "{{collective: {{kind: {}, size: {}, axes: [{}]}}, async: {}}}",
          one_of(random, {"all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "permute"}), size,
          one_of(random, {"a", "b", "a, b", "x", "y"}), async);
  }
}

TEST(Folding, ChangesNothingOnRandomSystemsAndPrograms) {
  int folded_rows = 0;
  int plain_rows = 0;
  for (int seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const std::string hardware = one_of(random, {"slice: v5e-16", "slice: v4-128", "slice: v4-256, twisted: true",
                                                 "slice: tpu7x-32", "chip: v6e, shape: 3x16", "slice: h100-16"});
    std::vector<std::string> faults = {"", "", "{chip: [1, 0], factor: 0.5, at: 1 ms}"};
    if (hardware != "slice: h100-16")
      faults.push_back(fmt::format("{{link: {{from: [0, 1], to: [1, 1]}}, factor: {}, at: 300 us, until: 2 ms}}",
                                   one_of(random, {"0", "0.3"})));
    std::vector<std::string> ops(2 + random.below(5));
    for (std::string& op : ops) op = random_op(random);
    const std::string scenario =
        fmt::format("system: {{{}, slices: {}, faults: [{}]}}\nmesh: a=-1,b={}\noptions: {{routing: {}}}\n", hardware,
                    one_of(random, {"1", "1", "3"}), one_of(random, faults), one_of(random, {"2", "4", "8"}),
                    one_of(random, {"balanced", "dimension_order"})) +
        program("{repeat: {times: 2, ops: [" + join(ops) + "]}}");
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, scenario));
    const Summary folded = run(scenario);
    const Summary plain = run(scenario, {"options.fold=false"});
    ASSERT_THAT(folded.time_s(), Near(plain.time_s()));
    ASSERT_THAT(folded.exposed_comm_s(), Near(plain.exposed_comm_s()));
    ASSERT_THAT(folded.link_bytes() + folded.dcn_bytes(), Near(plain.link_bytes() + plain.dcn_bytes()));
    ASSERT_THAT(folded.energy_j(), Near(plain.energy_j()));
    folded_rows += folded.engine().rows();
    plain_rows += plain.engine().rows();
  }
  EXPECT_LT(folded_rows, plain_rows / 2);
}

// Named communication that later ops wait for, between kernels that leave more or less of HBM.
std::string random_step(Random& random) {
  std::vector<std::string> ops = {"{name: held, allocate: 1 GB}"};
  for (int i = 0, count = 3 + random.below(6); i < count; ++i) {
    const int size = 1'000'000 + random.below(100'000'000);
    const std::string after = i > 0 && random.below(2) == 0 ? fmt::format("c{}", random.below(i)) : "";
    ops.push_back(fmt::format("{{name: c{}, collective: {{kind: {}, size: {}, axes: [{}]}}, async: {}, after: [{}]}}",
                              i, one_of(random, {"all_reduce", "all_gather", "all_to_all"}), size,
                              one_of(random, {"a", "b", "a, b"}), one_of(random, {"true", "true", "false"}), after));
    ops.push_back(fmt::format("{{compute: {{flops: {}e{}, bytes: {}}}, after: [{}], fence: {}}}", size,
                              2 + random.below(3), std::int64_t{size} * random.below(20),
                              random.below(2) == 0 ? after : "", random.below(8) == 0));
    if (const std::string other = random_op(random); !other.starts_with("{compute")) ops.push_back(other);
  }
  return program("{repeat: {times: 3, ops: [" + join(ops) + ", {free: held}]}}");
}

TEST(RunAhead, AgreesWithTheGeneralExecutor) {
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const std::string fault =
        one_of(random, {"", "{chip: [1, 0], factor: 0.5}", "{link: {from: [0, 1], to: [1, 1]}, factor: 0}",
                        "{link: {from: [0, 1], to: [1, 1]}, factor: 0, at: 2 ms, until: 9 ms}",
                        "{chip: [1, 0], factor: 0.3, at: 1 ms}, {chip: [1, 0], factor: 0, at: 3 ms, until: 7 ms}"});
    const std::string scenario =
        fmt::format("system: {{slice: {}, slices: {}, faults: [{}]}}\nmesh: a=-1,b=4\noptions: {{jitter: {}}}\n",
                    one_of(random, {"v5e-16", "v4-32", "tpu7x-32"}), one_of(random, {"1", "2"}), fault,
                    one_of(random, {"0.01", "0.5"})) +
        random_step(random);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, scenario));
    const Summary quick = run(scenario);
    const Summary plain = run(scenario, {"options.fold=false"});
    ASSERT_LT(quick.engine().events(), plain.engine().events());
    ASSERT_THAT(quick.time_s(), Near(plain.time_s()));
    ASSERT_THAT(quick.energy_j(), Near(plain.energy_j()));
    ASSERT_EQ(quick.hbm_peak_bytes(), plain.hbm_peak_bytes());
    for (const auto part : {&Summary::Breakdown::ici_s, &Summary::Breakdown::dcn_s, &Summary::Breakdown::peers_s,
                            &Summary::Breakdown::memory_s, &Summary::Breakdown::idle_s})
      ASSERT_NEAR((quick.breakdown().*part)(), (plain.breakdown().*part)(), 1e-6 * plain.time_s());
  }
}

TEST(RunAhead, AgreesWhereMuchIsIssuedAheadOrPilesUp) {
  for (const char* kernel : {"{flops: 1e11}", "{bytes: 1e6}"}) {
    const std::string scenario =
        "system: {slice: v5e-16}\noptions: {jitter: 0.01}\n" +
        program(fmt::format("{{repeat: {{times: 600, ops: [{{compute: {}}}, "
                            "{{collective: {{kind: all_reduce, size: 1e7}}, async: true}}]}}}}",
                            kernel));
    EXPECT_THAT(seconds(scenario), Near(run(scenario, {"options.fold=false"}).time_s())) << kernel;
  }
}

TEST(RunAhead, HoldsTheSmallestKernelOnAStalledChip) {
  const std::string system = "system: {slice: v5e-16, faults: {chip: [0, 0], factor: 0, until: 1 s}}\n";
  EXPECT_THAT(seconds(system + "options: {jitter: 1e-9}\n" + program("{compute: {flops: 100}}, {delay: 1 s}")),
              Near(2));
}

TEST(RunAhead, TellsWhenTheLastDeviceGotStuck) {
  const std::string ops = "{delay: 3 s}, {collective: {kind: all_reduce, size: 8}, devices: [0, 1]}";
  EXPECT_THAT(refusal(ideal("4x4") + "options: {jitter: 0.1}\n" + program(ops)), HasSubstr("nothing can go on at 3 s"));
}

TEST(Convoy, AgreesWithFlowsThatGoAlone) {
  constexpr const char* kSlow = "{link: {from: [0, 0], to: [1, 0]}, factor: 0.5, at: 50 us}";
  constexpr const char* kDead = "{link: {from: [0, 0], to: [1, 0]}, factor: 0, at: 30 us, until: 70 us}";
  constexpr const char* kCutOff = "{chip: [0, 0], factor: 0, at: 30 us, until: 70 us}";
  for (const char* pattern : {"incast", "hotspot", "transpose"}) {
    for (const auto& [fault, routing] :
         {std::pair(kSlow, "balanced"), {kDead, "balanced"}, {kCutOff, "dimension_order"}, {kDead, "adaptive"}}) {
      const std::string scenario = fmt::format(
          "system: {{slice: v5e-16, faults: {}}}\noptions: {{routing: {}}}\n"
          "workload: {{traffic: {{pattern: {}, size: 100 KB, load: 0.9, duration: 0.1 ms}}}}",
          fault, routing, pattern);
      SCOPED_TRACE(scenario);
      const Summary together = run(scenario);
      const Summary alone = run(scenario, {"options.fold=false"});
      EXPECT_THAT(together.time_s(), Near(alone.time_s()));
      EXPECT_THAT(together.flows().completion().mean_s(), Near(alone.flows().completion().mean_s()));
      EXPECT_THAT(together.link_bytes(), Near(alone.link_bytes()));
    }
  }
}

TEST(Convoy, DeliversAllThatEndJustAsTheirLinkDies) {
  const std::string dies = "{link: {from: [0, 0], to: [0, 1]}, factor: 0, at: 3 ms}";
  const std::string table = "from: [0, 0, 0], to: [1, 1, 1], size: [50 MB, 50 MB, 50 MB], start: [0, 0, 0]";
  EXPECT_THAT(seconds("system: {chip: v6e, shape: 1x2, ideal: true, faults: " + dies +
                      ", override: {ici_bandwidth: 50 GB/s, ici_latency: 0 s}}\n" +
                      program("{flows: {table: {" + table + "}}}")),
              Near(3e-3));
}

std::string fleet(const std::string& fields) {
  return "system: {slice: v4-1024}\nworkload: {fleet: {link: {availability: 1}, optical_switch: {availability: 1}, " +
         fields + "}}\n";
}

TEST(Fleet, AvailabilityIsBinomial) {
  // Eight cubes of 16 hosts. Switches need any seven cubes; fixed wiring needs one of the cube's six faces for four.
  const std::string hosts = "seeds: 40, host: {fails_every: 30 days, availability: 0.99}, ";
  const double p = std::pow(0.99, 16);
  const FleetSummary seven = run(fleet(hosts + "jobs: [{shape: 4x4x28}]")).fleet();
  EXPECT_NEAR(seven.optical().availability().mean(), std::pow(p, 8) + 8 * std::pow(p, 7) * (1 - p), 0.02);
  EXPECT_EQ(seven.fixed().availability().mean(), 0);
  const FleetSummary all = run(fleet(hosts + "jobs: [{shape: 8x8x8}]")).fleet();
  EXPECT_NEAR(all.fixed().availability().mean(), std::pow(p, 8), 0.02);
  EXPECT_LT(all.fixed().goodput().mean(), all.fixed().availability().mean() * 1800 / 1830);
}

TEST(Fleet, WithoutFailuresPaysOnlyForStartsCheckpointsAndQueues) {
  const FleetSummary got =
      run(fleet("host: {fails_every: 1e12 days}, jobs: [{shape: 8x8x8, count: 2, duration: 1000 s, checkpoint_every: "
                "100 s, "
                "checkpoint_time: 10 s, restart_time: 90 s}]"),
          {"workload.fleet.link.fails_every=1e12 days", "workload.fleet.optical_switch.fails_every=1e12 days"})
          .fleet();
  const double one_job = 10 + 90 + 1100;
  EXPECT_THAT(got.optical().waiting_s().mean(), Near(one_job / 2));
  EXPECT_THAT(got.optical().goodput().mean(), Near(2000 / (3 * one_job)));
  EXPECT_THAT(refusal(fleet("horizon: 101 days, jobs: [{shape: 4x4x4}]")), HasSubstr("limit"));
}

}  // namespace
}  // namespace podsim::test
