#include <fmt/format.h>

#include "engine/base/random.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

// A calibrated system with round constants, and memory that never limits a collective.
std::string round_system(const std::string& hardware, const std::string& hbm = "1000 TB/s") {
  return fmt::format(
      "system: {{{}, override: {{ici_bandwidth: 50 GB/s, ici_efficiency: 1, ici_latency: 1 us, collective_launch: 3 "
      "us, "
      "permute_launch: 1 us, collective_step: 0.5 us, dcn_bandwidth: 5 GB/s, dcn_efficiency: 1, dcn_latency: 0 s, "
      "hbm_bandwidth: {}, hbm_efficiency: 1, program_launch: 0 s, op_launch: 0 s}}}}\n",
      hardware, hbm);
}

TEST(Stack, BelowACubeASmallCollectiveVisitsEveryChip) {
  const std::string system = round_system("chip: v4, shape: 2x2x4");
  const double fixed = 3e-6 + 15 * (1e-6 + 0.5e-6);
  EXPECT_THAT(seconds(system + collective("kind: all_gather, size: 16")), Near(fixed, 1e-3));
  // Each direction of each link relays half of the 15 other arrays.
  const Summary relayed = run(system + collective("kind: all_reduce, size: 10 kB"));
  EXPECT_EQ(relayed.collectives(0).algorithm(), "relay");
  EXPECT_THAT(relayed.time_s(), Near(fixed + 7.5 * 10e3 / kLink + 4 * 10e3 / 1e15));
  EXPECT_EQ(relayed.stack(), "maxtext");
}

TEST(Stack, TheTensorCoreCopiesTheArrayInEachPassOfACollective) {
  const Folder folder;
  const std::string offloaded = "stack: " + folder.write("sc.yaml", "overlap_reductions: true\n") + "\n";
  const std::string system = round_system("chip: v5p, shape: 4x4x4", "2 TB/s");
  for (const auto& [kind, copies] :
       {std::pair("all_gather", 1), {"reduce_scatter", 1}, {"all_reduce", 2}, {"permute", 0}}) {
    const std::string scenario = system + collective(fmt::format("kind: {}, size: 1 GB, axes: [x]", kind));
    EXPECT_NEAR(seconds(scenario) - seconds(offloaded + scenario), copies * 2 * 1e9 / 2e12, 1e-9) << kind;
  }
}

TEST(Stack, AnIciEfficiencyThatWasFittedWithoutTheCopyKeepsItsTime) {
  const Folder folder;
  const auto on = [&](const std::string& name, const std::string& more) {
    const std::string file = folder.write(name, "base: v5e\nici_efficiency: 0.6\n" + more);
    return seconds("system: {chip: " + file + ", shape: 2x2}\n" + collective("kind: all_gather, size: 128 MiB"));
  };
  const std::string fitted =
      "sources: [{figures: [ici_efficiency], status: fitted, from: 'podsim calibrate, on 2 measurements'}]\n";
  EXPECT_EQ(on("old.yaml", fitted), on("plain.yaml", "collective_copy: false\n"));
  EXPECT_EQ(on("new.yaml", fitted + "collective_copy: true\n"), on("own.yaml", ""));
  EXPECT_GT(on("own.yaml", ""), on("old.yaml", fitted));
}

TEST(Stack, CopiesTowardTheHostReachTheirShareOfTheLink) {
  const std::string system =
      "system: {slice: v6e-1, override: {pcie_bandwidth: 10 GB/s, pcie_efficiency: 0.8, to_host_share: 0.5}}\n";
  EXPECT_THAT(seconds(system + program("{from_host: 8 GB}")), Near(1, 1e-3));
  EXPECT_THAT(seconds(system + program("{to_host: 8 GB}")), Near(2, 1e-3));
}

TEST(Stack, ABroadcastGathersRoundTheOneRingToo) {
  const auto time_of = [](const std::string& kind) {
    return seconds(round_system("chip: v4, shape: 2x2x4") +
                   collective("algorithm: multi_axis, size: 16, kind: " + kind));
  };
  // The root first scatters the shards, in one round over 1 + 1 + 3 hops.
  EXPECT_THAT(time_of("broadcast") - time_of("all_gather"), Near(5 * 1e-6 + 0.5e-6, 1e-3));
}

TEST(Stack, AFileChangesTheSettingsOfItsBase) {
  const Folder folder;
  const std::string stack = "stack: " + folder.write("mine.yaml", "one_ring_below_a_cube: false\n") + "\n";
  // One round along each axis, over 1, 1 and 3 hops.
  const Summary summary =
      run(stack + round_system("chip: v4, shape: 2x2x4") + collective("kind: all_gather, size: 16"));
  EXPECT_THAT(summary.time_s(), Near(3e-6 + 5 * 1e-6 + 3 * 0.5e-6, 1e-3));
  EXPECT_EQ(summary.stack(), "mine");
  EXPECT_THAT(refusal("stack: maxtxt\n" + ideal("2x2x1") + program("{delay: 1 s}")),
              testing::HasSubstr("did you mean \"maxtext\""));
}

TEST(Stack, AnAllToAllIssuesAMessageToEachOtherMember) {
  EXPECT_THAT(seconds(round_system("chip: v4, shape: 4x4x4") + collective("kind: all_to_all, size: 64")),
              Near(3e-6 + 63 * 0.5e-6, 1e-3));
}

TEST(Stack, HostsTakeTheirTimeForEachMessageBetweenSlices) {
  const Folder folder;
  const std::string stack = "stack: " + folder.write("s.yaml", "dcn_message_time: 1 ms\n") + "\n";
  for (const int slices : {2, 8}) {
    const Summary summary = run(stack + round_system(fmt::format("chip: v5p, shape: 1x1x1, slices: {}", slices)) +
                                program("{compute: {}, time: 1 s}, {collective: {kind: all_reduce, size: 8}}"));
    EXPECT_THAT(summary.breakdown().dcn_s(), Near(2 * (slices - 1) * 1e-3, 0.01));
    EXPECT_THAT(summary.time_s() - summary.breakdown().dcn_s(), Near(1));
  }
}

TEST(Stack, AKernelWaitsOnlyIfTheHostHasNotDispatchedIt) {
  const Folder folder;
  const std::string setup = "stack: " + folder.write("s.yaml", "dispatch_time: 1 ms\n") + "\n" +
                            round_system("chip: v5e, shape: 1x1", "1 TB/s");
  const auto ten_copies = [&](const char* bytes) {
    return run(setup + program(fmt::format("{{repeat: {{times: 10, ops: [{{compute: {{bytes: {}}}}}]}}}}", bytes)));
  };
  EXPECT_THAT(ten_copies("500 MB").time_s(), Near(10 * 1e-3 + 0.5e-3, 0.01));
  EXPECT_THAT(ten_copies("500 MB").breakdown().delay_s(), Near(10.5e-3 - 10 * 0.5e-3, 0.02));
  EXPECT_THAT(ten_copies("3 GB").time_s(), Near(1e-3 + 10 * 3e-3, 0.01));
}

constexpr const char* kSmallStep =
    "workload: {transformer: {model: llama3-8b, override: {layers: 4}, batch: 32, sequence: 4096}}\n";

TEST(Stack, AnExceptionHoldsOnItsChipsAndOnFilesBasedOnThem) {
  const Folder folder;
  const std::string stack =
      "stack: " + folder.write("s.yaml", "exceptions: [{chips: [v5p], dispatch_time: 1 s}]\n") + "\n";
  const auto on = [&](const std::string& chip) {
    return seconds(stack + "system: {shape: 1, chip: " + chip + "}\n" + program("{compute: {bytes: 1 kB}}"));
  };
  EXPECT_THAT(on("v5p"), Near(1, 1e-3));
  EXPECT_THAT(on(folder.write("mine.yaml", "base: v5p\n")), Near(1, 1e-3));
  EXPECT_LT(on("v6e"), 1e-3);
  EXPECT_THAT(refusal("stack: " + folder.write("bad.yaml", "exceptions: [{chips: [v5q]}]\n") + "\n" + ideal("1") +
                      program("{delay: 1 s}")),
              testing::HasSubstr("there is no chip"));
}

TEST(Stack, AStackForOtherChipsGetsAWarning) {
  const auto on = [](const std::string& chip) {
    return warnings_of(run("stack: pytorch\nsystem: {shape: 1, chip: " + chip + "}\n" + program("{delay: 1 s}")));
  };
  EXPECT_THAT(on("v5e"), testing::HasSubstr("the stack pytorch is for"));
  EXPECT_THAT(on("t4"), testing::Not(testing::HasSubstr("the stack pytorch is for")));
}

TEST(Stack, AWaitTakesItsShareOfATransferAndMovesNothing) {
  const Summary summary =
      run(ideal("4x4x4") + program("{collective: {kind: all_gather, size: 1 GB, axes: [x]}, wait_share: 0.25}"));
  EXPECT_THAT(summary.breakdown().ici_s(), Near(0.25 * 0.75 * 1e9 / (2 * kLink)));
  EXPECT_EQ(summary.link_bytes(), 0);
  EXPECT_THAT(refusal(ideal("1") + program("{delay: 1 s, wait_share: 0.5}")), testing::HasSubstr("wait_share"));
}

TEST(Stack, TheRetiredShareOfLateWaitsIsLeftOutWithAWarning) {
  const Folder folder;
  const std::string rest = std::string("\nsystem: {slice: v5p-8}\n") + kSmallStep;
  const Summary old = run(
      "stack: " + folder.write("old.yaml", "unhidden_share: 0.5\nexceptions: [{chips: [v5p], unhidden_share: 0.1}]\n") +
      rest);
  EXPECT_THAT(warnings_of(old), testing::HasSubstr("`unhidden_share` is retired"));
  EXPECT_EQ(old.time_s(), run(rest).time_s());
}

TEST(Stack, AOneHotEmbeddingAddsAProductAndItsWeightGradient) {
  const Folder folder;
  const auto with = [&](const std::string& is_on) {
    return run("stack: " + folder.write(is_on + ".yaml", "training: {one_hot_embedding: " + is_on + "}\n") +
               "\nsystem: {slice: v5p-8}\n" + kSmallStep);
  };
  const Summary multiplied = with("true");
  const Summary gathered = with("false");
  const double at_peak = 2 * 2.0 * (8 * 4096) * 128256 * 4096 / 459e12;
  EXPECT_THAT(multiplied.time_s() - gathered.time_s(), Between(0.9 * at_peak, 1.5 * at_peak));
  EXPECT_THAT(multiplied.matmul_flops() - gathered.matmul_flops(), Near(at_peak * 459e12));
}

TEST(Laws, PreloadingNeverReadsWeightsAndCacheFasterThanHbm) {
  for (int seed = 0; seed < 8; ++seed) {
    Random random(seed);
    const int batch = 4 << random.below(5);
    const int sequence = 512 << random.below(5);
    const Summary summary =
        run(round_system("chip: v5e, shape: 2x4", "500 GB/s") +
            fmt::format("mesh: tensor=8\nworkload: {{transformer: {{model: llama3-8b, phase: decode, batch: {}, "
                        "sequence: {}}}}}\n",
                        batch, sequence));
    const double layer_weights = 2 * 218'103'808.0 / 8;
    const double layer_cache = 2.0 * 2 * 128 * batch * sequence;
    EXPECT_GE(summary.time_s(), 32 * (layer_weights + layer_cache) / 500e9) << "seed " << seed;
  }
}

TEST(HbmSharing, ACollectiveTakesWhatKernelsLeave) {
  // The permute reads and writes 5 GB, which is 0.1 s of HBM, and as long on its link.
  const auto beside = [](const char* kernel) {
    return seconds(round_system("chip: v5p, shape: 2x1x1", "100 GB/s") +
                   program(fmt::format("{{collective: {{kind: permute, size: 5 GB}}, async: true}}, {}", kernel)));
  };
  EXPECT_THAT(beside("{compute: {bytes: 100 GB}}"), Near(1 + 0.1, 1e-3));
  EXPECT_THAT(beside("{compute: {bytes: 50 GB}, time: 1 s}"), Near(1, 1e-3));
}

TEST(HbmSharing, ABackgroundCopyDoesNotStarveACollective) {
  // The two share HBM equally, so the permute's 0.1 s of it take 0.2 s, and the delay that follows ends after the copy.
  EXPECT_THAT(seconds(round_system("chip: v5p, shape: 2x1x1", "100 GB/s") +
                      program("{compute: {bytes: 100 GB, background: true}, async: true}, "
                              "{collective: {kind: permute, size: 5 GB}}, {delay: 1 s}")),
              Near(0.2 + 1, 1e-3));
}

// Each case draws a training step, and doubles one rate three times.
TEST(Laws, BetterHardwareIsNeverSlower) {
  struct Rate {
    const char* figure;
    int least;
    const char* unit;
  };
  constexpr Rate kRates[] = {{"ici_bandwidth", 25, "GB/s"},
                             {"hbm_bandwidth", 800, "GB/s"},
                             {"peak_bf16", 200, "TFLOP/s"},
                             {"dcn_bandwidth", 2, "GB/s"}};
  constexpr const char* kModels[] = {"llama3-8b", "llama3-70b", "mixtral-8x7b"};
  constexpr const char* kMeshes[] = {"fsdp=-1", "fsdp=-1,tensor=4", "data=4,fsdp=-1"};
  for (int seed = 0; seed < 24; ++seed) {
    Random random(seed);
    const char* mesh = kMeshes[random.below(3)];
    const char* model = kModels[random.below(3)];
    const int sequence = 256 << random.below(5);
    const Rate& rate = kRates[seed % 4];
    const std::string scenario = fmt::format(
        "system: {{slice: v5p-128, slices: {}}}\nmesh: {}\n"
        "workload: {{transformer: {{model: {}, batch: 128, sequence: {}, override: {{layers: 4}}}}}}\n",
        seed % 4 == 3 ? 2 : 1, mesh, model, sequence);
    double before = HUGE_VAL;
    for (int doublings = 0; doublings < 4; ++doublings) {
      const std::string change =
          fmt::format("system.override.{}={} {}", rate.figure, rate.least << doublings, rate.unit);
      const double after = seconds(scenario, {change});
      EXPECT_LE(after, 1.01 * before) << "seed " << seed << ", " << change;
      before = after;
    }
  }
}

TEST(Laws, ALargerCollectiveIsNeverQuicker) {
  constexpr const char* kSlices[] = {"v4-64", "v5p-8", "v5e-16", "v6e-256", "v5p-256", "tpu7x-32"};
  constexpr const char* kKinds[] = {"all_reduce", "all_gather", "all_to_all"};
  for (int seed = 0; seed < 18; ++seed) {
    double before = 0;
    for (std::int64_t size = 1 + Random(seed).below(4096); size < 1 << 30; size *= 5) {
      const double after = seconds(fmt::format("system: {{slice: {}}}\n", kSlices[seed % 6]) +
                                   collective(fmt::format("kind: {}, size: {}", kKinds[seed / 6], size)));
      EXPECT_GE(after, before) << "seed " << seed << ", size " << size;
      before = after;
    }
  }
}

TEST(Laws, SwappingEqualAxesChangesNothing) {
  for (const char* kind : {"all_reduce", "all_gather", "all_to_all"}) {
    const auto along = [&](const char* axes) {
      return seconds("system: {slice: v5p-128}\n" +
                     collective(fmt::format("kind: {}, size: 3 MB, axes: {}", kind, axes)));
    };
    EXPECT_THAT(along("[z]"), Near(along("[x]")));
    EXPECT_THAT(along("[z, y]"), Near(along("[x, y]")));
  }
}

TEST(Laws, OneFaultFewerIsNeverSlower) {
  for (int seed = 0; seed < 10; ++seed) {
    Random random(seed);
    std::string faults;
    double before = 0;
    for (int count = 0; count < 4; ++count) {
      const double after = seconds(fmt::format("system: {{slice: v5p-128, faults: [{}]}}\n", faults) +
                                   collective("kind: all_reduce, size: 100 MB"));
      EXPECT_GE(after, before / 1.01) << "seed " << seed << ", " << faults;
      before = after;
      const int x = random.below(3);
      const int y = random.below(4);
      faults += fmt::format("{{link: {{from: [{0}, {1}, {2}], to: [{3}, {1}, {2}]}}, factor: {4}}},", x, y, count,
                            x + 1, random.below(2) * 0.5);
    }
  }
}

}  // namespace
}  // namespace podsim::test
