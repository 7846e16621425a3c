#include <fmt/format.h>

#include "engine/base/random.h"
#include "models/chips/catalog.h"
#include "models/pod/run/executor.h"
#include "models/stacks/stacks.h"
#include "models/workloads/transformer/architecture.h"
#include "models/workloads/transformer/bounds.h"
#include "models/workloads/transformer/lower_transformer.h"
#include "models/workloads/transformer/resolve_step.h"
#include "models/workloads/transformer/workload_defaults.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

Summary run_llama(const std::string& mesh, const std::string& more) {
  return run(step_on("slice: v5p-128, ideal: true", mesh, "model: llama3-8b, batch: 64, sequence: 8192, " + more));
}

TEST(CapturedAndBuiltIn, AgreeInTimePartByPart) {
  const Summary own =
      run(step_on("slice: v5p-128", "fsdp=-1", "model: llama3-8b, batch: 64, sequence: 8192, flash_attention: false"));
  const Summary jax =
      run("system: {slice: v5p-128}\nworkload: {hlo: {path: scenarios/examples/data/llama3-8b-step-64.hlo.gz}}");
  const auto outside_matmuls = [](const Summary& got) {
    return got.breakdown().vector_s() + got.breakdown().memory_s();
  };
  EXPECT_THAT(own.time_s(), Near(jax.time_s(), 0.05));
  EXPECT_NEAR(own.breakdown().matrix_s(), jax.breakdown().matrix_s(), 0.05 * jax.time_s());
  EXPECT_NEAR(outside_matmuls(own), outside_matmuls(jax), 0.07 * jax.time_s());
  EXPECT_NEAR(own.exposed_comm_s(), jax.exposed_comm_s(), 0.02 * jax.time_s());
  EXPECT_THAT(1.0 * own.hbm_peak_split().optimizer(), Near(jax.hbm_peak_split().optimizer(), 0.01));
}

TEST(Transformer, TypesSetTheBytesOfStateAndGathers) {
  const Summary usual = run_llama("fsdp=-1", "");
  const Summary narrow =
      run_llama("fsdp=-1", "gradients: bf16, first_moment: bf16, precision: fp8, weight_gather: fp8");
  const double shard = usual.parameters() / 64;
  const double table = 128256.0 * 4096;
  const double in_layers = usual.parameters() - 2 * table;
  EXPECT_THAT(1.0 * narrow.hbm_peak_split().optimizer(), Near(6 * shard));
  // The head is gathered once, and the tokens in each pass, but the embedding table never is.
  EXPECT_THAT(bytes_of(usual, "all_gather"), Near(2 * (2 * in_layers + table + 2 * 64 * 8192)));
  EXPECT_THAT(bytes_of(narrow, "all_gather"), Near(2 * (in_layers + table + 2 * 64 * 8192)));
  const auto gradients = [](const std::string& more) {
    return 1.0 * run_llama("fsdp=-1", "override: {vocab: 64}, " + more).hbm_peak_bytes();
  };
  EXPECT_THAT(gradients("") - gradients("gradients: bf16"), Near(2 * in_layers / 64, 0.01));
}

TEST(Transformer, ANormAfterAMatmulMakesTheBackwardPassNeedItsResult) {
  const auto flops = [](const std::string& more) { return run_llama("fsdp=-1", more).matmul_flops(); };
  const double per_column = 32 * 2.0 * 8192 * 4096;
  EXPECT_THAT(flops("override: {post_norm: true}") - flops(""), Near(per_column * 14336));
  EXPECT_THAT(flops("keep: [q, k], override: {qk_norm: true}") - flops("keep: [q, k]"),
              Near(per_column * (4096 + 1024)));
}

TEST(Transformer, QuantisingCostsTimeWhereItBuysNone) {
  // v5p multiplies fp8 no faster than bf16.
  EXPECT_GT(run_llama("fsdp=-1", "precision: fp8").time_s(), run_llama("fsdp=-1", "").time_s());
}

TEST(Transformer, EachContextMethodSendsItsOwnBytesForTheSameWork) {
  const auto with = [](const std::string& method) {
    return run_llama("data=16,context=4", "remat: none, context_method: " + method);
  };
  const Summary gathered = with("all_gather");
  const Summary ring = with("ring");
  const Summary ulysses = with("ulysses");
  const double tokens = 4 * 8192 / 4.0;
  const double keys_and_values = tokens * 2 * 8 * 128;
  EXPECT_THAT(ring.matmul_flops(), Near(gathered.matmul_flops()));
  EXPECT_THAT(ulysses.matmul_flops(), Near(gathered.matmul_flops()));
  // Three steps round the ring, forward in bf16, and backward with gradients in f32 beside.
  EXPECT_THAT(bytes_of(ring, "permute"), Near(32 * 3 * keys_and_values * (2 + 2 + 4)));
  EXPECT_THAT(bytes_of(ulysses, "all_to_all"), Near(32 * 2 * 2 * (keys_and_values + 2 * tokens * 4096)));
  EXPECT_THAT(warnings_of(run(step_on("slice: v5p-128", "context=64",
                                      "model: llama3-8b, batch: 1, sequence: 8192, context_method: ulysses"))),
              HasSubstr("padded to 64"));
  // With the usual vocabulary, the logits make the peak of both.
  const auto peak = [](const std::string& method) {
    return run(step_on("slice: v5p-128", "fsdp=8,context=8",
                       "model: llama3-8b, override: {vocab: 1024, d_ff: 1024}, batch: 8, sequence: 131072, "
                       "context_method: " +
                           method))
        .hbm_peak_bytes();
  };
  EXPECT_LT(peak("ring"), peak("all_gather"));
}

TEST(Transformer, PrefetchAndCollectiveMatmulsHideTransfers) {
  EXPECT_LT(run_llama("fsdp=-1", "").exposed_comm_s(), run_llama("fsdp=-1", "prefetch: false").exposed_comm_s() / 2);
  const Summary overlapped = run_llama("fsdp=-1,tensor=4", "");
  const Summary plain = run_llama("fsdp=-1,tensor=4", "collective_matmul: false");
  EXPECT_LT(overlapped.exposed_comm_s(), 0.9 * plain.exposed_comm_s());
  EXPECT_THAT(overlapped.matmul_flops(), Near(plain.matmul_flops()));
}

TEST(Transformer, TilesTheLogitsOnlyWhenAsked) {
  const auto with_capacity = [](std::int64_t bytes, const std::string& more = "") {
    return run(step_on(fmt::format("slice: v6e-8, override: {{hbm_capacity: {}}}", bytes), "fsdp=8",
                       "model: llama3-8b, batch: 32, sequence: 8192, " + more));
  };
  const Summary roomy = with_capacity(std::int64_t{1} << 36);
  const Summary tight = with_capacity(roomy.hbm_peak_bytes() * 9 / 10);
  const Summary tiled = with_capacity(roomy.hbm_peak_bytes() * 9 / 10, "logit_tiles: 8");
  EXPECT_FALSE(tight.fits());
  EXPECT_TRUE(tiled.fits());
  // Each tile's logits are made twice, and the head is gathered each time.
  EXPECT_THAT(tiled.matmul_flops() - roomy.matmul_flops(), Near(2.0 * 4 * 8192 * 4096 * 128256));
  EXPECT_THAT(bytes_of(tiled, "all_gather") - bytes_of(roomy, "all_gather"), Near((2 * 8 - 1) * 2.0 * 4096 * 128256));
}

TEST(Transformer, NoStepComesInUnderItsBounds) {
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const std::string name =
        one_of(random, {"llama3-8b", "mixtral-8x7b", "gemma3-12b", "deepseek2-16b", "qwen3.5-9b", "gemma4-e2b"});
    MeshSpec mesh;
    mesh.set_mesh(
        one_of(random, {"fsdp=8", "data=2,fsdp=4", "fsdp=2,tensor=4", "stage=4,data=2", "stage=2,context=2,tensor=2"}));
    TransformerWorkload work;
    work.set_phase(random.below(2) == 0 ? TransformerWorkload::TRAIN
                                        : static_cast<TransformerWorkload::Phase>(random.below(4)));
    work.set_microbatches(1 << random.below(3));
    work.set_batch(32);
    work.set_sequence(256 << random.below(4));
    if (work.phase() == TransformerWorkload::TRAIN) {
      work.set_remat(static_cast<TransformerWorkload::Remat>(random.below(3)));
      work.set_scan_layers(trial % 2 == 0);
      if (work.microbatches() == 4) work.set_schedule(static_cast<TransformerWorkload::Schedule>(random.below(4)));
    }
    SCOPED_TRACE(fmt::format("{} {} {}", name, mesh.mesh(), work.ShortDebugString()));

    Layout layout;
    layout.set_shape("2x4");
    Notices unheard;
    const Chip& chip = find_chip("v5e");
    const Pod pod(chip, false, layout, random.below(2) == 0 ? Stack() : stack_on(default_stack(), chip, unheard));
    const Placement placement(pod.fabric, mesh, unheard);
    complete_workload(work, find_model(name), pod.device.chip(), unheard);
    Architecture model = find_model(name);
    complete_architecture(model);
    const TransformerStep step = resolve_step(work, model, placement, pod);
    const Program lowered = lower_transformer(step, pod, unheard);
    const RunRecord record = execute(FoldedPlan(pod, placement, lowered, RunOptions(), unheard));
    const StepBounds least = least_of_step(step, pod, 4 * pod.fabric.spec().ici_bandwidth());
    EXPECT_THAT(least.seconds / to_seconds(record.time), Between(0.02, 1));
    std::int64_t peak = 0;
    for (const auto& device : record.devices) peak = std::max(peak, device.memory.hbm_peak);
    EXPECT_THAT(least.hbm_bytes / static_cast<double>(peak), Between(0.1, 1));
  }
}

TEST(Memory, AProgramGetsWhatTheRuntimeDoesNotReserve) {
  const auto capacity = [](const std::string& more) {
    return static_cast<double>(
        run(fmt::format("system: {{slice: v6e-1, {}}}\n", more) + program("{delay: 1 s}")).hbm_capacity_bytes());
  };
  EXPECT_EQ(capacity(""), 31.25 * (1 << 30));
  EXPECT_EQ(capacity("ideal: true"), 32.0 * (1 << 30));
  EXPECT_EQ(capacity("override: {hbm_capacity: 8 GiB}"), 8.0 * (1 << 30));
}

}  // namespace
}  // namespace podsim::test
