#include "scenarios/setup/resolved_scenario.h"

#include <filesystem>

#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

std::string error_of(const ScenarioDraft& draft) {
  try {
    const ResolvedScenario resolved(draft);
  } catch (const InputError& error) {
    return error.report();
  }
  return "";
}

TEST(ResolvedScenario, FillsInDefaultsAndLeavesTheDraftAlone) {
  const ScenarioDraft draft(ScenarioFile(
      "{system: {slice: v5p-16}, workload: {transformer: {model: llama3-8b, batch: 8, sequence: 128}}}", "s.yaml"));
  const ResolvedScenario resolved(draft);
  EXPECT_EQ(resolved.scenario().system().layout().shape(), "2x2x2");
  EXPECT_EQ(resolved.placement().axis_size("fsdp"), 8);
  EXPECT_TRUE(resolved.scenario().mesh_spec().has_mesh());
  EXPECT_EQ(resolved.model().layers(), 32);
  EXPECT_FALSE(draft.values().mesh_spec().has_mesh());
}

TEST(ScenarioDraft, PlacesAnErrorWhereItsFieldWasWritten) {
  ScenarioDraft draft = ScenarioDraft::partial(
      ScenarioFile("system: {slice: v5e-16}\nmesh: a=5\nworkload:\n  collective: {kind: all_gather}", "s.yaml"));
  EXPECT_THAT(error_of(draft), StartsWith("s.yaml:4:15: error: `size` is missing"));
  draft.values().mutable_workload()->mutable_collective()->set_size(1);
  EXPECT_THAT(error_of(draft), StartsWith("s.yaml:2:7: "));
  draft.values().mutable_mesh_spec()->set_mesh("a=7");
  draft.note_origin("mesh", "--mesh");
  EXPECT_THAT(error_of(draft), StartsWith("--mesh: "));
  draft.values().mutable_mesh_spec()->set_mesh("a=16");
  EXPECT_EQ(error_of(draft), "");
}

TEST(ScenarioDraft, CopiesThatShareInputsReadEachFileOnce) {
  const Folder folder;
  const std::string chip = folder.write("chip.yaml", "base: v5e");
  const std::string table = folder.write("f.csv", "src,dst,bytes,start_s\n0,3,1000,0\n");
  ScenarioDraft draft(
      ScenarioFile("{system: {chip: chip.yaml, shape: 2x2}, workload: {traffic: {path: f.csv}}}", folder.path() / "s"));
  const ScenarioDraft unshared = draft;
  draft.share_inputs();
  const ResolvedScenario first(draft);

  // What was made of the table for four devices must not serve for two.
  ScenarioDraft smaller = draft;
  smaller.values().mutable_system()->mutable_layout()->set_shape("2x1");
  EXPECT_THAT(error_of(smaller), HasSubstr("f.csv:2:"));

  std::filesystem::remove(chip);
  std::filesystem::remove(table);
  const ResolvedScenario second(draft);
  EXPECT_EQ(second.program(), first.program());
  EXPECT_EQ(second.inputs(), first.inputs());
  EXPECT_EQ(second.inputs().size(), 2U);
  EXPECT_THAT(error_of(unshared), HasSubstr("cannot read"));
}

}  // namespace
}  // namespace podsim::test
