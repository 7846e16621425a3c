#include <filesystem>
#include <stdexcept>

#include "scenarios/studies/calibration/constants.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/sweep/point_store.h"
#include "scenarios/studies/sweep/sweep.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

TEST(Sweep, RunsAgainThePointsThatAnotherBuildMade) {
  const Folder folder;
  const SweepGrid grid(ScenarioFile(ideal("2") + program("{delay: 1 s}"), "s.yaml"), {});
  const auto table_of = [&](const std::string& build) {
    return std::get<ResultsTable>(run_sweep(grid, {.folder = folder.path(), .build = build}, {})).csv();
  };
  const std::string fresh = table_of("old");

  PointRecord stale;
  stale.mutable_summary()->set_time_s(2);
  stale.set_message("made by the old models");
  const SweepRequest old{.folder = folder.path(), .build = "old"};
  PointStore(old, false).save(grid.at(0), stale);

  EXPECT_EQ(table_of("new"), fresh);
  EXPECT_THAT(table_of("old"), testing::HasSubstr("made by the old models"));
}

TEST(ParallelFor, ThrowsTheFailureOfTheLowestIndex) {
  for (int trial = 0; trial < 20; ++trial) {
    const auto body = [](int index) {
      if (index >= 3) throw std::runtime_error(std::to_string(index));
    };
    EXPECT_THAT([&] { parallel_for(50, 4, body); }, testing::ThrowsMessage<std::runtime_error>(testing::StrEq("3")));
  }
}

TEST(FreeConstants, AreTheNumbersOfTheMessage) {
  Calibration start;
  std::vector<const google::protobuf::FieldDescriptor*> expected;
  for (int i = 0; i < Calibration::descriptor()->field_count(); ++i) {
    const auto* field = Calibration::descriptor()->field(i);
    if (field->is_repeated() || field->cpp_type() != field->CPPTYPE_DOUBLE) continue;
    Calibration::GetReflection()->SetDouble(&start, field, 0.123456789);
    expected.push_back(field);
  }
  const FreeConstants constants(start);
  auto fields = constants.fields();
  std::erase_if(fields, [](const auto* field) { return field->cpp_type() != field->CPPTYPE_DOUBLE; });
  EXPECT_EQ(fields, expected);
}

TEST(FreeConstants, KeepTheirStartsExactlyAndStayWithinTheirLimits) {
  Calibration start;
  start.set_ici_efficiency(0.123456789);
  const FreeConstants constants(start);
  const auto moved_by = [&](double x) {
    return constants.at(std::vector(constants.fields().size(), x), FreeConstants::Digits::kFour);
  };
  EXPECT_EQ(moved_by(0).ici_efficiency(), 0.123456789);
  EXPECT_EQ(moved_by(std::log(2)).ici_efficiency(), 0.2469);
  EXPECT_EQ(moved_by(5).ici_efficiency(), 1);
  EXPECT_EQ(moved_by(5).collective_launch(), 0);
}

}  // namespace
}  // namespace podsim::test
