#include <fmt/format.h>

#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string transformer(const std::string& mesh, const std::string& fields, const std::string& slice = "v5p-128") {
  return step_on("slice: " + slice + ", ideal: true", mesh, fields);
}

std::string llama(const std::string& mesh, const std::string& more = "") {
  return transformer(mesh, "model: llama3-8b, batch: 256, sequence: 2048, " + more);
}

TEST(Transformer, PresetsHaveTheirPublishedSizes) {
  for (const auto& [model, billions] : {std::pair("llama3-8b", 8.03),
                                        {"gpt3-175b", 174.564},
                                        {"mixtral-8x7b", 46.703},
                                        {"deepseek3-671b", 671.025},
                                        {"llama4-17b-128e", 400.711},
                                        {"gemma3-12b", 11.765},
                                        {"t5-1.1-xxl", 11.135},
                                        {"bert-large", 0.333},
                                        {"qwen3-next-80b-a3b", 79.67},
                                        {"qwen3.5-397b-a17b", 396.35},
                                        {"deepseek3.2-671b", 671.9},
                                        {"glm5.1-744b", 743.9},
                                        {"gemma4-e2b", 4.63}}) {
    EXPECT_THAT(run(transformer("fsdp=-1", fmt::format("model: {}, batch: 64, sequence: 512", model))).parameters(),
                Near(billions * 1e9, 2e-3))
        << model;
  }
}

TEST(Transformer, AgreesWithWhatJaxCompiled) {
  const Summary own =
      run(transformer("fsdp=-1", "model: llama3-8b, batch: 64, sequence: 8192, flash_attention: false"));
  const Summary jax =
      run("system: {slice: v5p-128}\nworkload: {hlo: {path: scenarios/examples/data/llama3-8b-step-64.hlo.gz}}");
  EXPECT_THAT(own.matmul_flops(), Near(jax.matmul_flops(), 0.02));
  // That step gathers its embedding table in f32 and scatters the gradient, where MaxText exchanges the rows.
  const double table = 128256.0 * 4096;
  EXPECT_THAT(bytes_of(own, "all_gather") + 4 * table, Near(bytes_of(jax, "all_gather"), 0.001));
  EXPECT_THAT(bytes_of(own, "reduce_scatter") + 2 * table, Near(bytes_of(jax, "reduce_scatter"), 0.001));
}

TEST(Transformer, EveryMeshDoesTheSameWork) {
  const double flops = run(llama("fsdp=-1")).matmul_flops();
  for (const char* mesh :
       {"data=4,fsdp=-1", "fsdp=-1,tensor=8", "fsdp=-1,context=4", "data=2,fsdp=2,context=4,tensor=4"}) {
    EXPECT_THAT(run(llama(mesh, "microbatches: 2")).matmul_flops(), Near(flops)) << mesh;
  }
}

TEST(Transformer, APipelineHasItsBubbleAndLosesNoLayer) {
  const auto with = [](int layers, int microbatches, const char* schedule) {
    return run(llama("stage=4", fmt::format("override: {{layers: {}, vocab: 1}}, microbatches: {}, schedule: {}",
                                            layers, microbatches, schedule)),
               {"system.slice=v5p-8"});
  };
  const Summary many = with(32, 16, "1f1b");
  EXPECT_THAT(with(32, 4, "1f1b").time_s() / many.time_s(), Near((7.0 / 4) / (19.0 / 16), 0.02));
  EXPECT_LT(many.hbm_peak_split().activations(), with(32, 16, "gpipe").hbm_peak_split().activations() / 2);
  EXPECT_THAT(with(33, 4, "gpipe").matmul_flops() / with(32, 4, "gpipe").matmul_flops(), Near(9.0 / 8, 1e-4));
}

TEST(Transformer, MemoryIsSplitByWhatItHolds) {
  const Summary got = run(llama("data=-1"));
  // Beside the stored weights, at most one layer's are held in bf16.
  EXPECT_THAT(got.hbm_peak_split().weights() - 4 * got.parameters(), Between(0, 2.0 * 4096 * (3 * 14336 + 10240)));
  EXPECT_THAT(1.0 * got.hbm_peak_split().optimizer(), Near(8 * got.parameters()));
  EXPECT_THAT(warnings_of(got), HasSubstr("adafactor"));
  // Offloaded, only those of the layer that runs and of the next are in HBM.
  const double layer_inputs = (32.0 - 2) * 4 * 2048 * 4096 * 2;
  const auto peak = [](const std::string& more) {
    return run(llama("data=-1", "override: {vocab: 1024}, " + more)).hbm_peak_bytes();
  };
  EXPECT_THAT(1.0 * (peak("") - peak("offload: layer_input")), Near(layer_inputs, 0.01));
  EXPECT_LT(run(llama("data=-1", "lora_rank: 16")).hbm_peak_split().optimizer(),
            0.01 * got.hbm_peak_split().optimizer());
}

TEST(Transformer, ExpertsExchangeEachTokenTwiceAPass) {
  const Summary got = run(transformer(
      "fsdp=-1,expert=8", "model: mixtral-8x7b, batch: 64, sequence: 2048, remat: none, routing_skew: 1.5"));
  // The embedding's rows are exchanged too, and so are their gradients.
  EXPECT_THAT(bytes_of(got, "all_to_all"), Near((32 * 4 * 1.5 * 2 + 2) * 2048 * 4096 * 2));
}

TEST(Transformer, DroppedTokensAreNoWorkAndSkewHasACeiling) {
  const auto mixtral = [](const std::string& more) {
    return run(
        transformer("expert=8", "model: mixtral-8x7b, batch: 64, sequence: 1024, remat: none, " + more, "v5e-8"));
  };
  EXPECT_LT(mixtral("capacity_factor: 0.1").mfu(), 1);
  EXPECT_EQ(mixtral("routing_skew: 8").time_s(), mixtral("routing_skew: 4").time_s());
}

TEST(Transformer, DecodeReadsWeightsAndCacheOnce) {
  const Summary got =
      run(transformer("data=1", "model: llama3-8b, phase: decode, batch: 8, sequence: 2048, weights: int8", "v5e-1"));
  const double cache = 8.0 * 2048 * 32 * 2 * 8 * 128 * 2;
  EXPECT_THAT(got.time_s(), Near((7.505e9 + cache) / 819e9, 0.02));
  EXPECT_EQ(got.hbm_peak_split().cache(), cache);
}

TEST(Transformer, RefusalsNameTheNearestThatWork) {
  EXPECT_THAT(refusal(llama("fsdp=-1"), {"workload.transformer.batch=100"}), HasSubstr("64 and 128"));
  EXPECT_THAT(refusal(transformer("expert=16,fsdp=4", "model: mixtral-8x7b, batch: 64, sequence: 64")),
              HasSubstr("expert=8"));
  EXPECT_THAT(refusal(llama("fsdb=-1")), HasSubstr("\"fsdp\""));
  EXPECT_THAT(refusal(llama("fsdp=-1"), {"system.slice=v1-1"}), HasSubstr("cannot train"));
}

TEST(HuggingFace, AConfigEqualsItsPresetOrIsRefusedByName) {
  const Folder folder;
  const std::string config =
      R"({"model_type": "deepseek_v3", "hidden_size": 7168, "intermediate_size": 18432, "num_hidden_layers": 61,
    "num_attention_heads": 128, "vocab_size": 129280, "kv_lora_rank": 512, "q_lora_rank": 1536, "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64, "v_head_dim": 128, "n_routed_experts": 256, "num_experts_per_tok": 8, "n_shared_experts": 1,
    "moe_intermediate_size": 2048, "first_k_dense_replace": 3, "rope_scaling": null})";
  const std::string preset = transformer("fsdp=-1", "model: deepseek3-671b, batch: 64, sequence: 512");
  EXPECT_EQ(seconds(preset, {"workload.transformer.model=" + folder.write("config.json", config)}), seconds(preset));
  EXPECT_THAT(
      refusal(preset, {"workload.transformer.model=" + folder.write("other.json", R"({"model_type": "mamba"})")}),
      AllOf(HasSubstr("mamba"), HasSubstr("other.json:1:")));
}

TEST(Network, CountsLayersAndExchangesEmbeddings) {
  const Summary got = run(
      ideal("2x2") +
      "workload: {network: {batch: 32, layers: [{convolution: {size: 8, inputs: 4, outputs: 6, stride: 2}, times: 2},"
      "{lstm: {inputs: 5, hidden: 7, steps: 3}}, {embedding: {rows: 1000, width: 16, tables: 2, lookups: 3}}]}}");
  EXPECT_EQ(got.matmul_flops(), 2 * 8 * (2 * 16 * 9 * 4 * 6 + 3 * 12 * 28));
  EXPECT_EQ(bytes_of(got, "all_to_all"), 8 * 2 * (3 * 4 + 16 * 2));
}

TEST(Network, ReadsBothOfScaleSimsTables) {
  const Folder folder;
  const auto flops_of = [&](const std::string& table) {
    return run(ideal("1") + "workload: {network: {batch: 1, path: " + folder.write("t.csv", table) + "}}")
        .matmul_flops();
  };
  const std::string header =
      "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n";
  EXPECT_EQ(flops_of(header + "wide, 400, 80, 10, 4, 1, 16, 2,\n"), 2 * 196 * 39 * 40 * 16);
  EXPECT_EQ(flops_of(header + "Conv2_DP, 10, 10, 3, 3, 32, 1, 1,\n"), 2 * 8 * 8 * 9 * 32);
  EXPECT_EQ(flops_of("Layer;M;N;K\r\nqk;100;20;30\r\n"), 2 * 100 * 20 * 30);
}

}  // namespace
}  // namespace podsim::test
