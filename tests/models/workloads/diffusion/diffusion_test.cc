#include <fmt/format.h>

#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;

std::string diffusion(const std::string& slice, const std::string& fields, const std::string& mesh = "") {
  return fmt::format("system: {{slice: {}}}\n{}workload: {{diffusion: {{{}}}}}", slice,
                     mesh.empty() ? "" : "mesh: " + mesh + "\n", fields);
}

// Of all devices, for one more step.
double flops_of_step(const std::string& slice, const std::string& fields, const std::string& mesh = "") {
  const Summary two = run(diffusion(slice, fields + ", steps: 2", mesh));
  return two.devices() * (two.matmul_flops() - run(diffusion(slice, fields + ", steps: 1", mesh)).matmul_flops());
}

TEST(Diffusion, SdxlHasItsCountedFlopsOnEveryDevice) {
  const std::string scenario = diffusion("v5e-4", "batch_per_device: 1");
  EXPECT_THAT(run(scenario).matmul_flops(), Near(40 * 6.761e12 + 10.47e12 + 2 * (13.3e9 + 97.9e9), 0.002));
  EXPECT_EQ(seconds(scenario, {"system.slice=v5e-256"}), seconds(scenario));
}

TEST(Diffusion, TransformersHaveTheirCountedFlopsOnAnyMesh) {
  for (const char* mesh : {"context=8", "context=2,tensor=4", "fsdp=8"})
    EXPECT_THAT(flops_of_step("v6e-8", "model: flux.1-dev, batch: 1", mesh), Near(74.4e12, 0.003)) << mesh;
  // The two passes of guidance fill the `data` axis.
  EXPECT_THAT(flops_of_step("tpu7x-8", "model: wan2.1-14b, batch: 1", "data=2,context=4"), Near(2 * 6523e12, 0.003));
  EXPECT_THAT(flops_of_step("v5p-8", "model: wan2.1-1.3b, batch: 4, guidance: false"), Near(4 * 283e12, 0.003));
}

TEST(Diffusion, TrainingIsThreePassesAndKeepsAdamsState) {
  const Summary got = run(diffusion("v5p-8", "model: wan2.1-14b, batch: 1, phase: train"));
  EXPECT_THAT(got.mfu() * got.time_s() * 459e12, Near(4893e12, 0.003));
  EXPECT_THAT(1.0 * got.hbm_peak_split().optimizer(), Near(8 * 40 * 5120.0 * (8 * 5120 + 2 * 13824) / 4));
}

TEST(Diffusion, SizesThatTheModelCannotMakeAreRefused) {
  EXPECT_THAT(refusal(diffusion("v6e-8", "model: wan2.1-14b, batch: 1, frames: 80")), HasSubstr("77 and 81"));
  EXPECT_THAT(refusal(diffusion("v6e-8", "model: flux.1-dev, batch: 1, height: 1000")), HasSubstr("992 and 1008"));
  EXPECT_THAT(refusal(diffusion("v6e-8", "model: flux.1-dev, batch: 1, height: 8")), HasSubstr("16 and 32"));
  EXPECT_THAT(refusal(diffusion("v6e-8", "model: flux.1-dev, batch: 1, frames: 5")), HasSubstr("still images"));
}

}  // namespace
}  // namespace podsim::test
