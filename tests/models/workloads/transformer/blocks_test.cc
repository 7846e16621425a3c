#include <fmt/format.h>

#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

Summary on_one_chip(const std::string& fields) { return run(ideal("1") + "workload: {transformer: {" + fields + "}}"); }

double cache_at(const std::string& model, int sequence) {
  return static_cast<double>(
      on_one_chip(fmt::format("model: {}, phase: decode, batch: 1, sequence: {}", model, sequence))
          .hbm_peak_split()
          .cache());
}

TEST(Blocks, EachKeepsItsOwnStateOrCache) {
  const double states = 36 * (32 * 128 * 128 * 4.0 + 3 * 8192 * 2);
  EXPECT_THAT(cache_at("qwen3-next-80b-a3b", 1000), Near(states + 1000 * 24 * 1024));
  EXPECT_THAT(cache_at("gemma4-e2b", 32768), Near(32768 * 6 * 1024.0 + 512 * 12 * 1024));
  EXPECT_THAT(cache_at("deepseek3.2-671b", 10000), Near(61 * 10000 * (576 * 2.0 + 132)));
}

TEST(Blocks, MambaHasTheWeightsAndStateOfItsFormula) {
  const Summary got = on_one_chip(
      "phase: decode, batch: 1, sequence: 99999, override: {d_model: 1024, vocab: 1, tied_embedding: true, "
      "pattern: [{blocks: mamba, times: 3}], mamba: {heads: 32, key_heads: 2, key_dim: 128, value_dim: 64}}");
  const double channels = 2048 + 2 * 2 * 128;
  EXPECT_THAT(got.parameters(), Near(1024 + 3 * (1024 * (2048 + channels + 32) + 2048 * 1024 + 4 * channels)));
  EXPECT_THAT(1.0 * got.hbm_peak_split().cache(), Near(3 * (2048 * 128 * 4 + 3 * channels * 2)));
}

TEST(Blocks, SparseAttentionMeetsOnlyThePickedKeys) {
  const auto flops = [](int sequence) {
    return on_one_chip(fmt::format("model: deepseek3.2-671b, phase: decode, batch: 1, sequence: {}", sequence))
        .matmul_flops();
  };
  EXPECT_THAT(flops(20000) - flops(10000), Near(61 * 10000 * 2.0 * 64 * 128));
}

TEST(Blocks, MultiTokenPredictionAddsALayerAndAHeadToTraining) {
  const auto flops = [](const char* changes) {
    return on_one_chip(
               fmt::format("model: llama3-8b, batch: 1, sequence: 1024, remat: none, override: {{{}}}", changes))
        .matmul_flops();
  };
  EXPECT_THAT(flops("layers: 2, mtp_layers: 1") - flops("layers: 3"), Near(6 * 1024 * 4096 * (2 * 4096 + 128256.0)));
}

TEST(Blocks, PackedDocumentsAttendOnlyWithinThemselves) {
  EXPECT_THAT(on_one_chip("model: llama3-8b, batch: 1, sequence: 32768, document_tokens: 4096").matmul_flops(),
              Near(on_one_chip("model: llama3-8b, batch: 8, sequence: 4096").matmul_flops(), 1e-3));
}

TEST(Blocks, ExpertsAreStoredInTheirOwnType) {
  const Summary got = on_one_chip("model: mixtral-8x7b, phase: decode, batch: 1, sequence: 16, expert_weights: fp4");
  const double experts = 32 * 8 * 3 * 4096 * 14336.0;
  EXPECT_THAT(1.0 * got.hbm_peak_split().weights(), Near(experts / 2 + 2 * (got.parameters() - experts)));
}

TEST(Blocks, APatternThatLacksASizeNamesIt) {
  EXPECT_THAT(refusal(ideal("1") + "workload: {transformer: {model: llama3-8b, batch: 1, sequence: 8, "
                                   "override: {pattern: [{blocks: [delta_net, mlp]}]}}}"),
              HasSubstr("delta_net.heads"));
}

// Neither time was fitted. Both are from a profile of Qwen3.5 on one tpu7x device.
TEST(Recurrence, TakesAboutItsMeasuredTimes) {
  const auto time_of = [](const char* fields) {
    return seconds("system: {chip: tpu7x, shape: 1, clock_state: standard}\n" +
                   program(fmt::format("{{recurrence: {{key_heads: 16, key_dim: 128, value_dim: 128, {}}}}}", fields)));
  };
  EXPECT_THAT(time_of("heads: 32, sequences: {count: 64, tokens: 1}"), Near(93e-6, 0.2));
  EXPECT_THAT(time_of("heads: 64, sequences: {tokens: 4096}"), Near(1077e-6, 0.3));
}

TEST(Blocks, AServerKeepsAStateForEachRequest) {
  const Summary got = run(ideal("1") +
                          "workload: {serving: {model: qwen3.5-9b, concurrency: 4, requests: 4, "
                          "input_tokens: 1000, output_tokens: 24}}");
  EXPECT_THAT(1.0 * got.hbm_peak_split().cache(), Near(4 * cache_at("qwen3.5-9b", 1024)));
}

}  // namespace
}  // namespace podsim::test
