#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "models/chips/catalog.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

// v5e with round figures: 100 TFLOP/s sustained, 4e12 vector slots a second, 1 GHz, and no launch or fill.
constexpr double kMxu = 100e12;
constexpr double kVector = 4e12;
constexpr double kCycle = 1e-9;
constexpr double kStep = 400 * kCycle;

Summary run_op(const std::string& op, const std::vector<std::string>& figures = {}, const std::string& chip = "v5e") {
  std::vector<std::string> settings;
  settings.reserve(figures.size());
  for (const std::string& figure : figures) settings.push_back("system.override." + figure);
  return run(fmt::format("system: {{chip: {}, shape: 1, override: {{peak_bf16: 125 TFLOP/s, mxu_efficiency: 0.8, "
                         "peak_vector: 4 TFLOP/s, vpu_efficiency: 0.5, clock: 1 GHz, hbm_bandwidth: 1000 PB/s, "
                         "hbm_efficiency: 1, program_launch: 0 s, op_launch: 0 s, pipeline_fill: 0, block_cycles: 400, "
                         "static_grid_cycles: 500, relayout_cycles: 10, softmax_slots: 10, mask_slots: 4, "
                         "result_slots: 2, fused_vector_exposure: 0.5}}}}\n",
                         chip) +
                 program("{" + op + "}"),
             settings);
}

double op_seconds(const std::string& op, const std::vector<std::string>& figures = {},
                  const std::string& chip = "v5e") {
  return run_op(op, figures, chip).time_s();
}

std::string refusal_of(const std::string& op) { return refusal(ideal("1") + program("{" + op + "}")); }

// Two heads of 4,096 tokens, in a grid of 4 x 4 blocks.
std::string attention(const std::string& more, int head_dim = 128) {
  return fmt::format("attention: {{heads: 2, queries: 4096, head_dim: {}, block_queries: 1024, heads_first: true, {}}}",
                     head_dim, more);
}
constexpr double kBlockScores = 1024.0 * 1024;
constexpr double kForwardBlock = kBlockScores * 4 * 128 / kMxu + kStep;
constexpr double kMasking = kBlockScores * 4 / kVector;

TEST(Kernels, WarnOfBlocksThatCannotFitOnTheChip) {
  const auto warns = [](const std::string& op) {
    const Summary summary = run_op(op);
    return std::ranges::any_of(summary.warnings(),
                               [](const std::string& text) { return text.starts_with("the blocks of"); });
  };
  for (const int side : {512, 65536}) {
    const std::string product = fmt::format("k: 8192, n: 8192, blocks: {{m: {0}, k: {0}, n: {0}}}", side);
    EXPECT_EQ(warns(fmt::format("attention: {{heads: 1, queries: 65536, head_dim: 128, block_queries: {}}}", side)),
              side > 512);
    EXPECT_EQ(warns("grouped_matmul: {rows: 8192, groups: 8, " + product + "}"), side > 512);
    EXPECT_EQ(warns("matmul: {m: 8192, " + product + "}"), side > 512);
  }
  EXPECT_FALSE(warns("attention: {heads: 1, queries: 512, head_dim: 128, block_queries: 65536}"));
}

TEST(AttentionKernel, RunsOnlyTheBlocksThatItsMaskTouches) {
  EXPECT_THAT(op_seconds(attention("")), Near(2 * 16 * kForwardBlock));
  EXPECT_THAT(op_seconds(attention("causal: true")), Near(2 * (10 * kForwardBlock + 4 * kMasking)));
  EXPECT_THAT(op_seconds(attention("causal: true, window: 1024")), Near(2 * 7 * (kForwardBlock + kMasking)));
  EXPECT_THAT(op_seconds(attention("window: 4000")), Near(op_seconds(attention(""))));
  EXPECT_THAT(op_seconds(attention("density: 0.25")), Near(2 * 4 * kForwardBlock));
  EXPECT_THAT(op_seconds(attention("causal: true, static_grid: true")) - op_seconds(attention("causal: true")),
              Near(2 * (6 * kStep + 16 * 500 * kCycle)));
}

TEST(AttentionKernel, CountsTheFlopsOfUnmaskedPairs) {
  const auto flops = [](const std::string& more) { return run_op(attention(more)).matmul_flops() / (2 * 2 * 128); };
  EXPECT_EQ(flops("causal: true"), 2 * 4096.0 * 4097 / 2);
  EXPECT_EQ(flops("causal: true, keys: 5096"), 2 * (4096.0 * 4097 / 2 + 4096.0 * 1000));
  EXPECT_EQ(flops("causal: true, window: 100"), 2 * (100.0 * 101 / 2 + 3996.0 * 100));
  EXPECT_EQ(flops("pass: backward"), 5 * 4096.0 * 4096);
  EXPECT_EQ(flops("pass: query_gradient") + flops("pass: key_value_gradient"), 7 * 4096.0 * 4096);
}

TEST(AttentionKernel, PadsHeadsToTheMxuAndWaitsForTheSlowestUnit) {
  EXPECT_THAT(op_seconds(attention("", 64)), Near(op_seconds(attention(""))));
  EXPECT_THAT(op_seconds(attention(""), {"softmax_slots=40"}), Near(2 * 16 * (kBlockScores * 40 / kVector + kStep)));
  EXPECT_EQ(run_op(attention(""), {"softmax_slots=40"}).bound_by(), "vector");
  EXPECT_THAT(op_seconds(attention(""), {"partial_sum_slots=30"}),
              Near(2 * 16 * (kBlockScores * 2 * 30 / kVector + kStep)));
}

TEST(AttentionKernel, TransposesItsFourArraysUnlessHeadsComeFirst) {
  const double registers = 4 * 2 * 4096 * 128 * 2 / 4096.0;
  EXPECT_THAT(op_seconds("attention: {heads: 2, queries: 4096, head_dim: 128, block_queries: 1024}"),
              Near(2 * 16 * kForwardBlock + registers * 10 * kCycle));
}

TEST(AttentionKernel, SplitsOnlyTheBatchOfABackwardPassOverTwoCores) {
  const auto backward = [](const std::string& more) {
    return op_seconds(attention("pass: backward, " + more), {}, "v5p");
  };
  EXPECT_THAT(backward("batch: 1"), Near(backward("batch: 2")));
  EXPECT_THAT(backward("batch: 1, megacore: true"), Near(backward("batch: 2") / 2));
}

TEST(AttentionKernel, PagedReadsEachSequencesOwnCacheOnce) {
  const auto paged = [](const std::string& sequences) {
    return run_op("attention: {heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: int8, causal: true, paged: true, " +
                      sequences + "}",
                  {"hbm_bandwidth=100 GB/s"});
  };
  const double per_key = 8 * 256;
  const double per_query = 32 * 256 * 2 + per_key;
  const Summary decode = paged("sequences: [{count: 63, queries: 1, keys: 1000}, {queries: 1, keys: 100000}]");
  EXPECT_THAT(decode.time_s(), Near((163'000 * per_key + 64 * per_query) / 100e9));
  EXPECT_EQ(decode.bound_by(), "memory");
  // A prompt is bound by the core, and does not hide the reads of the sequences beside it.
  EXPECT_THAT(paged("sequences: [{queries: 8192, keys: 8192}, {queries: 1, keys: 100000}]").time_s(),
              Near(paged("queries: 8192").time_s() + paged("queries: 1, keys: 100000").time_s()));
}

TEST(AttentionKernel, RefusesLengthsAndHeadsThatCannotBe) {
  EXPECT_THAT(refusal_of("attention: {heads: 2, head_dim: 8}"), HasSubstr("`queries` is missing"));
  EXPECT_THAT(refusal_of("attention: {heads: 2, kv_heads: 4, head_dim: 8, queries: 1}"), HasSubstr("more KV heads"));
  EXPECT_THAT(refusal_of("attention: {heads: 8, kv_heads: 3, head_dim: 8, queries: 1}"), HasSubstr("do not divide"));
  EXPECT_THAT(refusal_of("attention: {heads: 2, head_dim: 8, value_dim: 9, shared_kv: true, queries: 1}"),
              HasSubstr("cannot be a part"));
  EXPECT_THAT(refusal_of("attention: {heads: 2, head_dim: 8, queries: 9, keys: 8, causal: true}"),
              HasSubstr("cannot be the last"));
  EXPECT_THAT(refusal_of("attention: {heads: 2, head_dim: 8, batch: 2, sequences: [{queries: 1, keys: 1}]}"),
              HasSubstr("given twice"));
  EXPECT_THAT(refusal_of("attention: {heads: 2, head_dim: 8, queries: 1, paged: true, pass: backward}"),
              HasSubstr("no backward"));
}

// 16 tiles of rows, in 8 groups.
std::string grouped(const std::string& more, int k = 1024) {
  return fmt::format(
      "grouped_matmul: {{rows: 8192, groups: 8, k: {}, n: 2048, blocks: {{m: 512, k: 1024, n: 1024}}, {}}}", k, more);
}
constexpr double kVisitMxu = 2 * 512.0 * 1024 * 2048 / kMxu;
constexpr double kVisit = kVisitMxu + 512.0 * 2048 * 2 / kVector + 2 * kStep;

TEST(GroupedMatmulKernel, ComputesATileOnceForEachGroupInIt) {
  EXPECT_THAT(op_seconds(grouped("")), Near((16 + 7) * kVisit));
  EXPECT_THAT(op_seconds(grouped("active_groups: 1")), Near(16 * kVisit));
  EXPECT_THAT(op_seconds(grouped("pass: weight_gradient")),
              Near((16 + 7) * (kVisitMxu + 1024.0 * 2048 * 2 / kVector + 2 * kStep)));
  EXPECT_EQ(run_op(grouped("")).matmul_flops(), 2 * 8192.0 * 1024 * 2048);
  EXPECT_THAT(op_seconds(grouped(""), {}, "v5p"), Near(2 * op_seconds(grouped("megacore: true"), {}, "v5p")));
  EXPECT_THAT(refusal_of(grouped("active_groups: 9")), HasSubstr("only 8 groups"));
  EXPECT_THAT(refusal_of("grouped_matmul: {rows: 2, groups: 8, active_groups: 3, k: 8, n: 8}"),
              HasSubstr("2 rows cannot fill 3 groups"));
}

TEST(GroupedMatmulKernel, ComputesGivenTilesWholeAndSharesThemBetweenCores) {
  const auto with = [](int n, const std::string& chip) {
    return op_seconds(fmt::format("grouped_matmul: {{rows: 512, groups: 1, k: 1024, n: {}, megacore: true, blocks: "
                                  "{{m: 512, k: 1024, n: 1024}}}}",
                                  n),
                      {"block_cycles=0"}, chip);
  };
  EXPECT_THAT(with(1408, "v5e"), Near(with(2048, "v5e")));
  EXPECT_THAT(with(3072, "v5e"), Near(0.75 * with(4096, "v5e")));
  EXPECT_THAT(with(3072, "v5p"), Near(with(4096, "v5p")));
}

TEST(AttentionKernel, AFusedBackwardPassStepsOverAllOfAStaticGrid) {
  // The window leaves each block of queries two of the four blocks of keys.
  const auto steps = [](const std::string& pass) {
    const std::string op = attention("causal: true, window: 1024, static_grid: true, pass: " + pass);
    return (op_seconds(op) - op_seconds(op, {"static_grid_cycles=0"})) / (500 * kCycle);
  };
  EXPECT_THAT(steps("forward"), Near(2 * 4 * 2, 1e-4));
  EXPECT_THAT(steps("backward"), Near(2 * 4 * 4, 1e-4));
}

TEST(GroupedMatmulKernel, AFewRowsWaitForTheirGroupsWeights) {
  const Summary got =
      run_op("grouped_matmul: {rows: 4, groups: 64, k: 1024, n: 2048, rhs_dtype: int8}", {"hbm_bandwidth=100 GB/s"});
  EXPECT_THAT(got.time_s(), Near((4 * 1024 * 2048 + 4 * (1024 + 2048) * 2) / 100e9));
  EXPECT_EQ(got.bound_by(), "memory");
}

TEST(GroupedMatmulKernel, CopiesRowsThatAreNotWholeRegisters) {
  EXPECT_THAT(op_seconds(grouped("", 1000)), Near(23 * kVisit + 8192 * 1000 * 2 / 4096.0 * 10 * kCycle));
  EXPECT_THAT(op_seconds(grouped("laid_out: true", 1000)), Near(23 * kVisit));
}

std::string matmul(const std::string& more) { return "matmul: {m: 1024, k: 2048, n: 4096, " + more + "}"; }
constexpr double kProduct = 2 * 1024.0 * 2048 * 4096 / kMxu;

TEST(MatmulKernel, PaysForFusedVectorWorkButNotForStatedBytes) {
  EXPECT_THAT(op_seconds(matmul("lhs_bytes: 4 MiB, rhs_bytes: 16 MiB, out_bytes: 8 MiB")), Near(kProduct));
  const double vector = 1e8 / (kVector * 0.5);
  EXPECT_THAT(op_seconds(matmul("vector_ops: 1e8")), Near(kProduct + 0.5 * vector));
  // The left operand is made again for each of four blocks of columns.
  EXPECT_THAT(op_seconds(matmul("vector_ops: 1e8, fused: {lhs_vector_ops: 1e8}, blocks: {m: 1024, k: 2048, n: 1024}")),
              Near(kProduct + 0.5 * 4 * vector + 4 * kStep));
}

TEST(MatmulKernel, MovesOnlyWhatLiesInHbm) {
  const auto mebibytes = [](const std::string& more, const std::string& on_chip = "128 MiB") {
    return op_seconds(matmul(more), {"hbm_bandwidth=1 GiB/s", "on_chip_memory=" + on_chip}) * 1024;
  };
  EXPECT_THAT(mebibytes(""), Near(4 + 16 + 8));
  EXPECT_THAT(mebibytes("rhs_dtype: int8"), Near(4 + 8 + 8));
  EXPECT_THAT(mebibytes("fused: {lhs_on_chip: true, out_on_chip: true, other_bytes: 3 MiB}"), Near(16 + 3));
  EXPECT_THAT(mebibytes("", "4 MiB"), Near(4 + 2 * 16 + 8));  // Half of the left operand stays on the chip at a time.
}

TEST(MatmulKernel, AnMxuThatWaitsForWeightsIsBoundByWhatBringsThem) {
  EXPECT_EQ(run_op("matmul: {m: 8, k: 4096, n: 4096}", {"hbm_bandwidth=819 GB/s"}).bound_by(), "memory");
  EXPECT_EQ(run_op("matmul: {m: 8, k: 4096, n: 4096}").bound_by(), "on_chip");
  EXPECT_EQ(run_op("matmul: {m: 64, k: 4096, n: 4096}").bound_by(), "matrix");
  EXPECT_THAT(op_seconds("matmul: {batch: 100, m: 1, k: 4096, n: 1}"), Near(2 * 100 * 4096 / (kVector * 0.5), 1e-5));
}

TEST(ConvolutionKernel, IsAMatmulThatReadsItsInputOnce) {
  const std::string op =
      "convolution: {batch: 8, output: [32, 32], window: [3, 3], stride: [2, 2], in_channels: 128, out_channels: 256}";
  EXPECT_THAT(op_seconds(op), Near(2 * 8192.0 * 9 * 128 * 256 / kMxu));
  EXPECT_THAT(op_seconds(op, {"hbm_bandwidth=1 GB/s"}),
              Near(2 * (4 * 8192.0 * 128 + 9 * 128 * 256 + 8192 * 256) / 1e9));
  EXPECT_THAT(refusal_of("convolution: {output: [4, 4], window: [3], in_channels: 1, out_channels: 1}"),
              HasSubstr("has 2 sides"));
  EXPECT_THAT(refusal_of("convolution: {output: [4], window: [3], in_channels: 4, out_channels: 6, groups: 4}"),
              HasSubstr("do not divide"));
}

TEST(MeasuredTime, IsBookedToTheUnitsThatItsOpUses) {
  const Summary copy = run_op("compute: {bytes: 700 GB}, time: 1 s", {"hbm_bandwidth=1 TB/s"});
  EXPECT_THAT(copy.time_s(), Near(1));
  EXPECT_THAT(copy.utilization().hbm_bandwidth(), Near(0.7));
  EXPECT_EQ(copy.utilization().mxu(), 0);
  EXPECT_EQ(copy.bound_by(), "memory");
  EXPECT_THAT(run_op("compute: {}, time: 1 s").utilization().mxu(), Near(0.8));
  const Summary product = run_op(matmul("") + ", time: 1 ms");
  EXPECT_THAT(product.time_s(), Near(1e-3));
  EXPECT_THAT(product.utilization().mxu(), Near(kProduct * 0.8 / 1e-3));
  EXPECT_THAT(op_seconds(attention("") + ", time: 1 us"), Near(1e-6));
}

TEST(MeasuredTime, IsStretchedOnlyByFaults) {
  const std::string op = "{compute: {bytes: 9 GB}, time: 1 s}";
  const std::string system = "system: {chip: v5p, shape: 2, override: {hbm_bandwidth: 10 GB/s, hbm_efficiency: 1}}\n";
  EXPECT_THAT(seconds(system + program("{compute: {bytes: 5 GB, background: true}, async: true}, " + op)), Near(1));
  EXPECT_THAT(seconds(ideal("1", "faults: [{chip: 0, factor: 0.5}]") + program(op)), Near(2));
}

TEST(Clock, ScalesTheCoresAndNotHbm) {
  const auto on = [](const std::string& system, const std::string& op) {
    return run("system: {chip: tpu7x, shape: 1, ideal: true, " + system + "}\n" + program(op));
  };
  const std::string product = "{matmul: {m: 8192, k: 8192, n: 8192}}";
  const std::string copy = "{compute: {bytes: 1 GB}}";
  const double usual = on("", product).time_s();
  const Chip& chip = find_chip("tpu7x");
  EXPECT_THAT(on("clock_state: standard", product).time_s(), Near(usual * chip.clock() / chip.standard_clock()));
  EXPECT_EQ(on("clock_state: standard", copy).time_s(), on("", copy).time_s());
  EXPECT_THAT(on("override: {clock: 1.1 GHz, mxus_per_core: 1}", product).time_s(), Near(4 * usual));
  EXPECT_THAT(on("override: {clock: 1.1 GHz, peak_bf16: 2307 TFLOP/s}", product).time_s(), Near(usual));
  EXPECT_THAT(warnings_of(run(ideal("1", "clock_state: standard") + program(copy))), HasSubstr("has one clock"));
}

TEST(ChipData, GivesEachFigureOneSource) {
  for (const Chip& chip : all_chips()) {
    std::set<std::string> seen;
    for (const Chip::Source& source : chip.sources()) {
      for (const std::string& figure : source.figures())
        EXPECT_TRUE(seen.insert(figure).second) << chip.name() << ": " << figure;
    }
  }
}

}  // namespace
}  // namespace podsim::test
