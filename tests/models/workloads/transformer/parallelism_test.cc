#include <fmt/format.h>

#include <map>

#include "engine/base/random.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

constexpr const char* kFreeLinks =
    "slice: v5p-128, ideal: true, override: {ici_bandwidth: 1000 TB/s, ici_latency: 0 s}";

Summary step(const std::string& system, const std::string& mesh, const std::string& fields) {
  return run(step_on(system, mesh, fields));
}

TEST(Pipelines, EachScheduleHasItsBubble) {
  const auto time_of = [](int microbatches, const std::string& more) {
    return step(kFreeLinks, "stage=4,data=16",
                fmt::format(
                    "model: llama3-8b, override: {{vocab: 1}}, sequence: 4096, remat: none, optimizer: sgd, batch: {}, "
                    "microbatches: {}, {}",
                    64 * microbatches, microbatches, more))
        .time_s();
  };
  // In microbatches, beyond the 8 that a stage works on.
  const auto bubble = [&](const std::string& more) {
    const double of_eight = time_of(8, more);
    return 8 * of_eight / (time_of(16, more) - of_eight) - 8;
  };
  EXPECT_THAT(bubble(""), Near(3, 0.03));
  EXPECT_THAT(bubble("schedule: interleaved, virtual_stages: 4"), Near(3.0 / 4, 0.1));
  EXPECT_THAT(bubble("schedule: zero_bubble"),
              Between(3.0 / 3, 1.5));  // Attention has no weights' gradient to put off.
}

TEST(Pipelines, AnyScheduleEndsAndDoesTheSameWork) {
  Random random(1);
  std::map<std::string, Summary> unscheduled;
  for (int trial = 0; trial < 30; ++trial) {
    const int stages = 2 << random.below(2);
    const int microbatches = stages * (1 + random.below(3));
    const std::string mesh = fmt::format("stage={},data=2,fsdp=-1", stages);
    const std::string work = fmt::format(
        "model: llama3-8b, override: {{layers: 24, vocab: 1}}, sequence: 256, batch: {}, microbatches: {}, remat: {}",
        32 * microbatches, microbatches, random.below(2) == 0 ? "none" : "full");
    const std::string schedule =
        fmt::format(", schedule: {}, virtual_stages: {}", std::array{"1f1b", "gpipe", "zero_bubble"}[random.below(3)],
                    1 + random.below(3));
    SCOPED_TRACE(fmt::format("{} {}{}", mesh, work, schedule));
    Summary& usual = unscheduled[mesh + work];
    if (!usual.has_time_s()) usual = step("slice: v5p-128", mesh, work);
    const Summary got = step("slice: v5p-128", mesh, work + schedule);
    EXPECT_THAT(got.matmul_flops(), Near(usual.matmul_flops()));
    EXPECT_THAT(bytes_of(got, "all_reduce"), Near(bytes_of(usual, "all_reduce")));
    EXPECT_THAT(bytes_of(got, "reduce_scatter"), Near(bytes_of(usual, "reduce_scatter")));
  }
}

TEST(Optimizers, ZeroOneKeepsAShareOfTheStateAndGathersTheWeights) {
  const Summary got = step(kFreeLinks, "data=64", "model: llama3-8b, batch: 64, sequence: 128, shard_optimizer: true");
  EXPECT_THAT(1.0 * got.hbm_peak_split().optimizer(), Near(8 * got.parameters() / 64));
  EXPECT_THAT(bytes_of(got, "reduce_scatter"), Near(2 * got.parameters()));
  EXPECT_THAT(bytes_of(got, "all_gather"), Near(4 * got.parameters()));
}

TEST(Optimizers, MuonKeepsOneMomentAndOrthogonalisesEachMatrix) {
  const auto with = [](const std::string& optimizer) {
    return step(
        kFreeLinks, "fsdp=64",
        "batch: 64, sequence: 128, override: {layers: 64, d_model: 512, heads: 4, d_ff: 512, vocab: 64}, optimizer: " +
            optimizer);
  };
  const Summary muon = with("muon");
  EXPECT_THAT(muon.matmul_flops() - with("adamw").matmul_flops(), Near(6 * 5 * 3 * 2 * 512.0 * 512 * 512));
  EXPECT_THAT(1.0 * muon.hbm_peak_split().optimizer(), Near(4 * (muon.parameters() + 2 * 64 * 512) / 64));
}

TEST(Meshes, MaxTextsOtherAxesMeanTheSame) {
  const auto time_on = [](const char* mesh) {
    return step("slice: v5p-128", mesh, "model: llama3-8b, batch: 64, sequence: 2048").time_s();
  };
  EXPECT_THAT(time_on("data=1,fsdp=4,fsdp_transpose=16,autoregressive=1"), Near(time_on("fsdp=64"), 1e-3));
  // One splits the stream by token and the other by feature, which adds a small sum to each norm.
  EXPECT_THAT(time_on("fsdp=16,tensor=4") / time_on("fsdp=16,tensor_sequence=4"), Between(1, 1.03));
}

TEST(Meshes, HeadsThatDoNotDivideArePadded) {
  const auto with = [](int heads) {
    return step(
        "slice: v6e-8", "tensor=8",
        fmt::format("model: qwen2.5-7b, override: {{heads: {}}}, phase: prefill, batch: 1, sequence: 2048", heads));
  };
  EXPECT_EQ(with(28).time_s(), with(32).time_s());
  EXPECT_THAT(warnings_of(with(28)), HasSubstr("padded to 32"));
}

TEST(Meshes, SplittingTheContextSavesNoAttentionWork) {
  const std::string links = "slice: v6e-16, override: {ici_bandwidth: 1000 TB/s, ici_latency: 0 s}";
  for (const char* model : {"llama3-8b", "gemma3-12b"}) {
    const std::string work = fmt::format(
        "model: {}, override: {{layers: 6}}, batch: 32, sequence: 8192, kernels: {{static_grid: true}}", model);
    const double whole = step(links, "fsdp=16", work).time_s();
    for (const char* method : {"all_gather", "ring", "ulysses"})
      EXPECT_GT(step(links, "fsdp=8,context=2", work + ", context_method: " + method).time_s(), 0.99 * whole)
          << model << method;
  }
}

TEST(Experts, TheirAxisCanSplitTheContextOrTheHeads) {
  const auto with = [](const std::string& more) {
    return step(kFreeLinks, "fsdp=8,expert=8", "model: mixtral-8x7b, sequence: 4096, phase: prefill, " + more);
  };
  const double flops = with("batch: 64").matmul_flops();
  const Summary by_context = with("batch: 8, expert_axis_splits: context");
  const Summary by_heads = with("batch: 8, expert_axis_splits: tensor");
  EXPECT_THAT(by_context.matmul_flops(), Near(flops / 8, 2e-3));
  EXPECT_THAT(by_heads.matmul_flops(), Near(flops / 8, 2e-3));
  EXPECT_EQ(bytes_of(by_heads, "all_to_all"), 4096 * 4096 * 2 / 8) << "only the embedding's rows are exchanged";
}

TEST(Experts, ChunksHideTheAllToAll) {
  const auto with = [](int chunks) {
    return step("slice: v5p-128, ideal: true", "expert=8,fsdp=8",
                fmt::format("model: mixtral-8x7b, batch: 256, sequence: 4096, expert_chunks: {}", chunks));
  };
  const Summary whole = with(1);
  const Summary chunked = with(4);
  EXPECT_THAT(chunked.matmul_flops(), Near(whole.matmul_flops()));
  EXPECT_THAT(bytes_of(chunked, "all_to_all"), Near(bytes_of(whole, "all_to_all")));
  EXPECT_LT(chunked.exposed_comm_s(), 0.5 * whole.exposed_comm_s());
}

// The oracle simulates the failures of a pod in which the job always finds spare cubes.
TEST(WholeRun, HasTheGoodputOfAFleet) {
  const Summary got = step("slice: v4-2048", "fsdp=-1",
                           "model: llama3-70b, batch: 1024, sequence: 4096, total_tokens: 1e12, "
                           "checkpoints: {every: 2 h, async: false, host_fails_every: 100 days}");
  const WholeRun& whole = got.whole_run();
  EXPECT_THAT(whole.checkpoint_bytes(), Near(12 * got.parameters()));
  EXPECT_THAT(got.total_time_s(), Near(std::ceil(1e12 / 1024 / 4096) * got.time_s() / whole.goodput()));
  const Summary fleet = run(fmt::format(
      "system: {{slice: v4-8192}}\nworkload: {{fleet: {{seeds: 40, host: {{fails_every: 100 days, repair_time: 1 h}}, "
      "jobs: [{{shape: 8x8x16, checkpoint_every: {} s, checkpoint_time: {} s, restart_time: {} s}}]}}}}",
      whole.checkpoint_every_s(), whole.checkpoint_pause_s(), whole.restart_s()));
  EXPECT_THAT(1 - whole.goodput(), Near(1 - fleet.fleet().optical().goodput().mean(), 0.08));
}

}  // namespace
}  // namespace podsim::test
