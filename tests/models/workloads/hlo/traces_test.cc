#include <fmt/format.h>

#include "engine/base/random.h"
#include "engine/base/text.h"
#include "models/workloads/chakra/chakra.pb.h"
#include "scenarios/input/files.h"
#include "scenarios/input/table.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
constexpr const char* kCorpus = "tests/models/workloads/hlo/hlo_corpus/";

std::string system_of(std::int64_t devices) {
  return (devices == 1 ? "chip: v5p, shape: 1" : fmt::format("slice: v5p-{}", 2 * devices)) + ", ideal: true";
}

std::string hlo(const std::string& path, std::int64_t devices, const std::string& more = "") {
  return fmt::format("system: {{{}}}\nworkload: {{hlo: {{path: '{}', {}}}}}\n", system_of(devices), path, more);
}

std::string corpus(const std::string& name, int devices, const std::string& more = "") {
  return hlo(kCorpus + name + ".gz", devices, more);
}

TEST(Hlo, TheCorpusHasItsKnownFlopsAndCollectives) {
  const std::vector<std::string> columns = {"devices",    "matmul_flops",   "argument_bytes", "all_reduce",
                                            "all_gather", "reduce_scatter", "all_to_all",     "permute"};
  const std::string text = read_file(std::string(kCorpus) + "expected.csv", kLargestDocument);
  const auto lines = split(text, '\n');
  int modules = 0;
  read_table(text, "expected.csv", columns, [&](const TableRow& row) {
    const std::string file(split(lines[row.line() - 1], ',')[0]);
    SCOPED_TRACE(file);
    const Summary got = run(hlo(kCorpus + file, row.bytes(0)));
    EXPECT_THAT(got.matmul_flops(), Near(row.bytes(1), 1e-12));
    EXPECT_GE(got.hbm_peak_bytes(), row.bytes(2));
    for (std::size_t column = 3; column < columns.size(); ++column)
      EXPECT_EQ(bytes_of(got, columns[column]), row.bytes(column)) << columns[column];
    ++modules;
  });
  EXPECT_GT(modules, 30);
}

TEST(Hlo, AnUnfusedDecodeStepReadsItsWeightsAndCacheAboutOnce) {
  const Summary got = run(corpus("decode_int8_tp8.hlo", 8), {"system.slice=v5e-8"});
  EXPECT_THAT(got.time_s() / (3085565952 / 819e9), Between(1, 1.5));
  EXPECT_LT(got.hbm_peak_bytes(), 1.1 * 3086630916);  // The cache is updated in place.
}

TEST(Hlo, GathersHideBehindComputeAndAStrayPermuteKeepsTheFold) {
  const Summary small = run(hlo("scenarios/examples/data/llama3-8b-step-64.hlo.gz", 64));
  EXPECT_LT(small.exposed_comm_s(), 0.1 * (bytes_of(small, "all_gather") + bytes_of(small, "reduce_scatter")) / 600e9);
  EXPECT_EQ(run(hlo("scenarios/examples/data/llama3-70b-step-4096.hlo.gz", 4096)).engine().rows(), 1);
}

TEST(Hlo, SaysWhatItAssumesAndTakesTheUsersWord) {
  EXPECT_THAT(warnings_of(run(corpus("while_unknown_cond.hlo", 4))),
              AllOf(HasSubstr("while.10"), HasSubstr("heaviest")));
  EXPECT_EQ(run(corpus("while_unknown_cond.hlo", 4, "trip_counts: {while.10: 7}")).matmul_flops(), 7 * 10737418240.0);
  EXPECT_EQ(run(corpus("pallas_matmul.hlo", 4, "costs: {tpu_custom_call: {flops: 5}}")).matmul_flops(), 5);
  EXPECT_THAT(refusal(corpus("while_unknown_cond.hlo", 4, "trip_counts: {while.1: 7}")), HasSubstr("while.10"));
  EXPECT_THAT(refusal(corpus("matmul_sharded.pre.hlo", 16)), HasSubstr("after_spmd-partitioning"));
  EXPECT_THAT(refusal(corpus("matmul_sharded.stablehlo.mlir", 16)), HasSubstr("StableHLO"));
  EXPECT_THAT(refusal(corpus("matmul_sharded.hlo", 8)), HasSubstr("partitioned for 16 devices"));
}

TEST(Hlo, AMissingSizeGetsThoseThatExist) {
  const Folder folder;
  for (const char* name : {"step-8.hlo", "step-16.hlo", "step-32.txt", "step-x.hlo"}) folder.write(name, "");
  std::filesystem::create_directory(folder.path() / "64");
  folder.write("64/m.hlo", "");
  const auto missing = [&](const char* pattern) { return refusal(hlo((folder.path() / pattern).string(), 4)); };
  EXPECT_THAT(missing("step-{devices}.hlo"), AllOf(HasSubstr("step-4.hlo"), HasSubstr("for 8, 16 devices")));
  EXPECT_THAT(missing("{devices}/m.hlo"), HasSubstr("for 64 devices"));
  EXPECT_THAT(missing("other/{devices}.hlo"), HasSubstr("check the path"));
}

TEST(Hlo, DerivesTripsFromAnyStartStepAndDirection) {
  constexpr const char* kLoop = R"(HloModule m
body {{
  p = (s32[], f32[8,8]) parameter(0)
  i = s32[] get-tuple-element(p), index=0
  step = s32[] constant({})
  next = s32[] add(i, step)
  x = f32[8,8] get-tuple-element(p), index=1
  y = f32[8,8] dot(x, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  ROOT t = (s32[], f32[8,8]) tuple(next, y)
}}
test {{
  p = (s32[], f32[8,8]) parameter(0)
  i = s32[] get-tuple-element(p), index=0
  limit = s32[] constant({})
  ROOT c = pred[] compare(i, limit), direction={}
}}
ENTRY main {{
  x = f32[8,8] parameter(0)
  start = s32[] constant({})
  t = (s32[], f32[8,8]) tuple(start, x)
  ROOT w = (s32[], f32[8,8]) while(t), condition=test, body=body
}})";
  for (const auto& [start, step, direction, limit, trips] :
       {std::tuple(3, 2, "LT", 10, 4), {3, 1, "LE", 10, 8}, {9, -3, "GE", 0, 4}, {5, 1, "LT", 5, 0}}) {
    EXPECT_EQ(run_hlo(system_of(1), fmt::format(kLoop, step, limit, direction, start)).matmul_flops(), trips * 1024);
  }
}

TEST(Hlo, TakesACompiledModulesWindowsTilesAndMemorySpacesAsWritten) {
  const Summary got = run_hlo(system_of(1), R"(HloModule m, is_scheduled=true
ENTRY main {
  h = bf16[8,500,128]{2,1,0:T(8,128)(2,1)S(5)} parameter(0)
  w = bf16[8,128,256]{2,1,0:T(8,128)(2,1)} parameter(1)
  s = (bf16[8,500,128]{2,1,0:T(8,128)(2,1)}, bf16[8,500,128]{2,1,0:T(8,128)(2,1)S(5)}, u32[]{:S(2)}) copy-start(h)
  x = bf16[8,500,128]{2,1,0:T(8,128)(2,1)} copy-done(s)
  ROOT y = bf16[8,500,256]{2,1,0:T(8,128)(2,1)S(1)} convolution(x, w), window={size=8 stride=7 lhs_dilate=8}, dim_labels=0bf_0io->0bf
})");
  const double padded = 8 * 504 * 128 * 2;
  EXPECT_EQ(got.matmul_flops(), 2.0 * 8 * 500 * 128 * 256);
  EXPECT_EQ(got.hbm_peak_bytes(), padded + 8 * 128 * 256 * 2);
  EXPECT_THAT(got.breakdown().host_s(), Near(padded / 16e9));
}

TEST(Hlo, AnUpdateOfPartOfATileMovesAllOfIt) {
  constexpr const char* kUpdate = R"(HloModule m, is_scheduled=true
ENTRY main {
  all = f32[16,512,1024]{ORDER:T(8,128)} parameter(0)
  one = f32[1,512,1024]{2,1,0} parameter(1)
  i = s32[]{:S(2)} parameter(2)
  ROOT y = f32[16,512,1024]{ORDER:T(8,128)} dynamic-update-slice(all, one, i, i, i)
})";
  const auto seconds = [&](const char* minor_first) {
    return run_hlo(system_of(1), replace_all(kUpdate, "ORDER", minor_first)).time_s();
  };
  EXPECT_THAT(seconds("2,0,1") / seconds("2,1,0"), Near((1 + 8 + 8) / 2.0, 1e-5));
}

TEST(Hlo, ACollectiveThatFusionsCarryRunsOnceBesideThem) {
  const Summary got = run_hlo(system_of(4), R"(HloModule m, is_scheduled=true, num_partitions=4
start {
  p = bf16[64,4096] parameter(0)
  g = bf16[256,4096] all-gather(p), channel_id=1, replica_groups={{0,1,2,3}}, dimensions={0}, use_global_device_ids=true
  ROOT s = (bf16[64,4096], bf16[256,4096], u32[]) custom-call(g), custom_call_target="AsyncCollectiveStart"
}
carry {
  p = bf16[64,4096] parameter(0)
  x = bf16[4096,4096] parameter(1)
  g = bf16[256,4096] all-gather(p), channel_id=1, replica_groups={{0,1,2,3}}, dimensions={0}, use_global_device_ids=true
  y = bf16[4096,4096] convolution(x, x), dim_labels=bf_io->bf
  ROOT t = (bf16[4096,4096], bf16[64,4096], bf16[256,4096]) tuple(y, p, g)
}
done {
  p = bf16[64,4096] parameter(0)
  g = bf16[256,4096] all-gather(p), channel_id=1, replica_groups={{0,1,2,3}}, dimensions={0}, use_global_device_ids=true
  ROOT d = bf16[256,4096] custom-call(p, g), custom_call_target="AsyncCollectiveDone"
}
ENTRY main {
  w = bf16[64,4096] parameter(0)
  x = bf16[4096,4096] parameter(1)
  async-collective-start = (bf16[64,4096], bf16[256,4096], u32[]) fusion(w), kind=kCustom, calls=start
  w1 = bf16[64,4096] get-tuple-element(async-collective-start), index=0
  f = (bf16[4096,4096], bf16[64,4096], bf16[256,4096]) fusion(w1, x), kind=kOutput, calls=carry
  w2 = bf16[64,4096] get-tuple-element(f), index=1
  y = bf16[4096,4096] get-tuple-element(f), index=0
  async-collective-done = bf16[256,4096] fusion(w2), kind=kCustom, calls=done
  ROOT z = bf16[256,4096] convolution(async-collective-done, y), dim_labels=bf_io->bf
})");
  EXPECT_EQ(bytes_of(got, "all_gather"), 256 * 4096 * 2);
  EXPECT_EQ(got.exposed_comm_s(), 0);
  EXPECT_THAT(got.warnings(), testing::Not(testing::Contains(HasSubstr("custom call"))));
}

TEST(Hlo, ADamagedModuleRunsOrIsRefusedWithAPlace) {
  const Folder folder;
  for (const auto& [name, devices] : {std::pair("pipeline_ppermute.hlo", 8),
                                      {"unet_block.hlo", 8},
                                      {"reshard_swap_axes.hlo", 64},
                                      {"while_unknown_cond.cpu.hlo", 4}}) {
    const std::string whole = read_file(kCorpus + std::string(name) + ".gz", kLargestTrace);
    EXPECT_THAT(refusal(hlo(folder.write("m.hlo", whole.substr(0, whole.size() / 2)), devices)), HasSubstr("ENTRY"));
    for (int seed = 0; seed < 400; ++seed) {
      Random random(seed);
      std::string text = whole;
      const int at = random.below(static_cast<int>(text.size()));
      const std::string replacement = text.substr(random.below(static_cast<int>(text.size())), random.below(6));
      text.replace(at, random.below(6), replacement);
      EXPECT_THAT(refusal(hlo(folder.write("m.hlo", text), devices)),
                  testing::MatchesRegex("|.*:[0-9]+:[0-9]+: error: .*"))
          << name << " " << seed;
    }
  }
}

std::string record(int id, int type, const std::vector<int>& after, int microseconds,
                   const std::map<std::string, int>& attributes = {}) {
  ChakraNode node;
  node.set_id(id);
  node.set_name(fmt::format("node_{}", id));
  node.set_type(type);
  node.set_duration_us(microseconds);
  node.mutable_data_dependencies()->Add(after.begin(), after.end());
  for (const auto& [name, value] : attributes) {
    node.add_attributes()->set_name(name);
    node.mutable_attributes()->rbegin()->set_signed64(value);
  }
  return static_cast<char>(node.ByteSizeLong()) + node.SerializeAsString();
}

TEST(Chakra, EqualRanksFoldAcrossTheirGroups) {
  const Folder folder;
  const std::string metadata("\x02\x0a\x00", 3);
  const std::string groups = folder.write("groups.json", R"({"1": [0, 1, 2, 3], "2": [4, 5, 6, 7]})");
  const std::string scenario =
      ideal("4x2") + fmt::format("workload: {{chakra: {{path: {}/t, groups: {}}}}}\n", folder.path().string(), groups);
  for (int rank = 0; rank < 8; ++rank) {
    folder.write(fmt::format("t.{}.et", rank),
                 metadata +
                     record(9, 7, {5}, 0, {{"comm_type", 2}, {"comm_size", 1'000'000}, {"pg_name", 1 + rank / 4}}) +
                     record(5, 4, {}, 1000));
  }
  const Summary got = run(scenario);
  EXPECT_THAT(got.time_s(), Near(1e-3 + 3e6 / kLink));
  EXPECT_EQ(got.engine().rows(), 1);

  folder.write("t.3.et", metadata + record(1, 4, {2}, 1) + record(2, 4, {1}, 1));
  EXPECT_THAT(refusal(scenario), AllOf(HasSubstr("t.3.et"), HasSubstr("node_1 waits for node_2")));
  folder.write("t.2.et", metadata + record(1, 4, {}, 1).substr(0, 5));
  EXPECT_THAT(refusal(scenario), HasSubstr("cut off"));
}

}  // namespace
}  // namespace podsim::test
