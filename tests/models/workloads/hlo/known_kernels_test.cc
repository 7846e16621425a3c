#include "models/workloads/hlo/costs/known_kernels.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/workloads/hlo/module/parser.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// A module whose root is one Pallas call. Blanks part the shapes of its operands.
std::string pallas(const std::string& name, const std::string& result, const std::string& operands,
                   const std::string& attributes = "") {
  std::string text = "HloModule m\nENTRY main {\n";
  std::vector<std::string> names;
  for (const std::string_view shape : split(operands, ' ')) {
    text += fmt::format("  p{0} = {1} parameter({0})\n", names.size(), shape);
    names.push_back(fmt::format("p{}", names.size()));
  }
  return text + fmt::format("  ROOT {} = {} custom-call({}), custom_call_target=\"tpu_custom_call\"{}\n}}\n", name,
                            result, join(names), attributes);
}

// The op's fields as text; empty if the call is not recognised.
std::string recognised(const std::string& text) {
  Notices notices;
  const hlo::Module module = hlo::parse_module(text, "m.hlo");
  const hlo::Computation& entry = module.computations[module.entry];
  const auto op = hlo::known_kernel(entry, entry.instructions[entry.root], std::nullopt, notices);
  return op ? op->ShortDebugString() : "";
}

Summary run_module(const std::string& text, const std::string& more = "") {
  return run_hlo("chip: v5p, shape: 1", text, more);
}

constexpr const char* kQkv = "bf16[2,8,4096,128] bf16[2,4,4096,128] bf16[2,4,4096,128]";
constexpr const char* kOut = "bf16[2,8,4096,128]";
constexpr const char* kBlocks =
    R"(, frontend_attributes={kernel_metadata={"xprof_metadata":"{\"block_q\": 1024, \"block_kv\": 512, )"
    R"(\"block_q_dkv\": 2048, \"block_kv_dkv\": 2048}"}})";

std::string splash(const std::string& tables, const std::string& positions = " s32[4096,128]") {
  return pallas("splash_mha_fwd_residuals.3", kOut, tables + " " + kQkv + positions, kBlocks);
}

TEST(KnownKernels, SplashGivesItsShapeAndBlocks) {
  EXPECT_THAT(recognised(splash("s8[1,4,8] s8[1,4,8]")),
              AllOf(HasSubstr("batch: 2 queries: 4096 keys: 4096 heads: 8 kv_heads: 4 head_dim: 128 value_dim: 128"),
                    HasSubstr("block_queries: 1024 block_keys: 512 static_grid: true"), HasSubstr("pass: FORWARD")));
  const std::string operands = fmt::format("s8[1,2,2] {} f32[2,8,8,4096] {} s32[8,4096]", kQkv, kOut);
  const std::string dkv = "bf16[2,4,4096,128], bf16[2,4,4096,128])";
  EXPECT_THAT(recognised(pallas("splash_mha_dkv_no_residuals", "(" + dkv, operands, kBlocks)),
              AllOf(HasSubstr("KEY_VALUE_GRADIENT"), HasSubstr("block_queries: 2048")));
  EXPECT_THAT(recognised(pallas("splash_mha_dkv_no_residuals", "(bf16[2,2,8,4096,128], " + dkv, operands, kBlocks)),
              HasSubstr("BACKWARD"));
  EXPECT_THAT(recognised(pallas("vmap_splash_mha_dq_block_kv_dq_256_block_q_dq_512_", kOut, operands)),
              AllOf(HasSubstr("QUERY_GRADIENT"), HasSubstr("block_queries: 512 block_keys: 256")));
}

TEST(KnownKernels, SplashShowsItsMaskInItsOperands) {
  EXPECT_THAT(recognised(splash("s8[1,4,8] s8[1,4,8]", "")), Not(HasSubstr("causal: true")));
  EXPECT_THAT(recognised(splash("s8[1,4,4] s8[1,4,4]")), HasSubstr("causal: true window: 1024"));
  EXPECT_THAT(recognised(splash("s32[] s8[20]")), AllOf(HasSubstr("causal: true"), Not(HasSubstr("density"))));
  EXPECT_THAT(recognised(splash("s32[] s8[10]")), HasSubstr("causal: true density: 0.5"));

  const double all_pairs = 4 * 2 * 8 * 4096.0 * 4096 * 128;
  const Summary assumed = run_module(splash("s8[1,4,8] s8[1,4,8]"));
  EXPECT_THAT(assumed.matmul_flops(), Near(all_pairs * 4097 / 8192));
  EXPECT_THAT(warnings_of(assumed), HasSubstr("taken to be causal"));
  EXPECT_THAT(run_module(splash("s8[1,4,8] s8[1,4,8]"), "causal: false").matmul_flops(), Near(all_pairs));
  EXPECT_THAT(warnings_of(run_module(splash("s32[] s8[20]"))), Not(HasSubstr("causal")));
}

TEST(KnownKernels, AreNamedByTheirScopeBeforeCompilation) {
  const std::string text =
      pallas("pallas_call.7", kOut, kQkv,
             ", metadata={op_name=\"jit(flash_attention)/flash_mha_bwd_dq_block_q_major=256_block_k_"
             "major=512_block_k=128/pallas_call\"}");
  EXPECT_THAT(recognised(text), AllOf(HasSubstr("QUERY_GRADIENT"), HasSubstr("block_queries: 256 block_keys: 512")));
  const std::string forward =
      pallas("pallas_call.7", kOut, kQkv, ", metadata={op_name=\"jit(flash_attention)/pallas_call\"}");
  EXPECT_THAT(run_module(forward, "costs: {flash_attention: {time: 2 ms}}").time_s(), Near(2e-3, 1e-3));
}

TEST(KnownKernels, FlashAttentionShowsItsMaskInItsEstimate) {
  constexpr std::int64_t kScores = std::int64_t{8} * 1024 * 1024;
  constexpr std::int64_t kProducts = kScores * 4 * 128;
  const auto run_flash = [&](std::int64_t further_flops, const std::string& segments, const std::string& more = "") {
    const std::string q = "bf16[1,8,1024,128]";
    const std::string estimate =
        fmt::format(R"(, backend_config={{"cost_estimate": {{"flops":{}}}}})", kProducts + further_flops);
    return run_module(pallas("flash_attention", q, fmt::format("{0} {0} {0}{1}", q, segments), estimate), more);
  };
  const std::string segments = " s32[1,1024,128] s32[1,8,1024]";
  const double causal = kProducts * 1025.0 / 2048;
  EXPECT_THAT(run_flash(2 * kScores, "").matmul_flops(), Near(kProducts));
  EXPECT_THAT(run_flash(4 * kScores, "").matmul_flops(), Near(causal));
  EXPECT_THAT(run_flash(4 * kScores, segments).matmul_flops(), Near(kProducts));
  EXPECT_THAT(run_flash(4 * kScores + kScores / 8, segments).matmul_flops(), Near(causal));
  // A mask and a scale cost the same.
  EXPECT_THAT(warnings_of(run_flash(3 * kScores, "")), HasSubstr("taken to be causal"));
  EXPECT_THAT(run_flash(3 * kScores, "", "causal: false").matmul_flops(), Near(kProducts));
  EXPECT_THAT(warnings_of(run_flash(0, "")), HasSubstr("`causal: true`"));
  EXPECT_THAT(run_flash(0, "", "causal: true").matmul_flops(), Near(causal));
}

TEST(KnownKernels, KeepTheirScopesNameIfTheBodyCannotBeRead) {
  for (const char* body : {"", "AAAA", "TUzvUg==", "TUzvUgFNTElSAAD/", "TUzvUgFNTElSAAAFBQU="}) {
    const std::string config = fmt::format(R"(, backend_config={{"custom_call_config": {{"body": "{}"}}}})", body);
    EXPECT_EQ(recognised(pallas("flash_attention", kOut, kQkv, config)),
              recognised(pallas("flash_attention", kOut, kQkv)));
  }
}

TEST(KnownKernels, MegabloxGivesItsTilesAndItsShareOfTheRows) {
  // 16 tiles of rows and 8 groups make 23 visits, and the rows are read once for each of four tiles of columns.
  const std::string estimate = fmt::format(
      R"(, backend_config={{"custom_call_config": {{"cost_estimate": {{"flops":1, "bytes_accessed":{}}}}}}})",
      2 * (4 * 8192 * 1024 + 23 * 1024 * 2048 + 8192 * 2048));
  const std::string metadata = "s32[] s32[9] s32[23] s32[23] s32[1] bf16[8192,1024] ";
  EXPECT_THAT(
      recognised(pallas("gmm.1", "bf16[8192,2048]", metadata + "bf16[8,1024,2048]", estimate)),
      AllOf(HasSubstr("rows: 8192 groups: 8 k: 1024 n: 2048 pass: FORWARD"), HasSubstr("m: 512 k: 512 n: 512")));
  EXPECT_THAT(recognised(pallas("gmm.1", "bf16[8192,2048]", metadata + "bf16[2,2048,1024]")),
              HasSubstr("rows: 2048 groups: 2 k: 1024 n: 2048 pass: INPUT_GRADIENT"));
  const std::string gradient = pallas("tgmm_megablox", "bf16[8,1024,2048]", metadata + "bf16[8192,2048]");
  EXPECT_THAT(recognised(gradient),
              AllOf(HasSubstr("k: 1024 n: 2048 pass: WEIGHT_GRADIENT"), HasSubstr("megacore: false")));
  EXPECT_EQ(run_module(gradient, "live_rows: {tgmm_megablox: 100}").matmul_flops(), 2 * 100.0 * 1024 * 2048);
}

TEST(KnownKernels, ExpertsGetAsManyRowsAsADeviceSends) {
  const Summary got = run_module(R"(HloModule m
ENTRY main {
  x = bf16[128,256] parameter(0)
  buffer = bf16[1024,256] parameter(1)
  sizes = s32[2] parameter(2)
  w = bf16[2,256,512] parameter(3)
  rows = bf16[1024,256] ragged-all-to-all(x, buffer, sizes, sizes, sizes, sizes), replica_groups={{0}}
  ROOT y = bf16[1024,512] ragged-dot(rows, w, sizes), lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}
})");
  EXPECT_EQ(got.matmul_flops(), 2 * 128.0 * 256 * 512);
  EXPECT_THAT(warnings_of(got), HasSubstr("live_rows: {ragged-dot: N}"));
}

TEST(KnownKernels, ServingKernelsGiveTheirBlocksInTheirNames) {
  EXPECT_THAT(recognised(pallas("RPA-bq_16-bkvp_4-p_64-.1", "bf16[2,512,3,2,128]",
                                "s32[8] bf16[2,512,3,2,128] bf16[512,2,2,128] bf16[900,64,2,2,128]")),
              AllOf(HasSubstr("queries: 512 keys: 512 } heads: 12 kv_heads: 2 head_dim: 128"),
                    HasSubstr("paged: true block_queries: 16 block_keys: 256")));
  EXPECT_THAT(recognised(pallas("quantized_matmul_kernel_64_512_256.2", "bf16[128,2048]",
                                "bf16[128,1024] s8[2048,1024] f32[1,2048]")),
              AllOf(HasSubstr("m: 128 k: 1024 n: 2048 dtype: INT8"), HasSubstr("blocks { m: 64 k: 256 n: 512 }")));
}

TEST(KnownKernels, LeaveACallThatDoesNotFitToItsBytes) {
  for (const char* name : {"splash_mha_fwd", "flash_attention", "RPA", "gmm", "quantized_matmul_kernel"}) {
    for (const char* operands : {"s32[]", "f32[0,4,4] f32[4,4] f32[4]", "f32[4,4,4] f32[4,4,4]"})
      EXPECT_EQ(recognised(pallas(name, "f32[4]", operands)), "") << name << " of " << operands;
  }
  EXPECT_THAT(warnings_of(run_module(pallas("my_kernel.4", "f32[4]", "f32[4]"))), HasSubstr("costs: {my_kernel: "));
}

}  // namespace
}  // namespace podsim::test
