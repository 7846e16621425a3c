#include "scenarios/run/failure.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "engine/base/check.h"
#include "engine/base/errors.h"
#include "scenarios/api/podsim.h"

namespace podsim {
namespace {

TEST(Failure, SaysWhoseFaultItIs) {
  const auto kind_of = [](const std::exception& error) { return static_cast<int>(describe_failure(error).kind); };
  EXPECT_EQ(kind_of(MachineError("the disk is full")), SimulationError::kMachineFailed);
  EXPECT_EQ(kind_of(std::bad_alloc()), SimulationError::kMachineFailed);
  EXPECT_EQ(kind_of(std::filesystem::filesystem_error("rename", {})), SimulationError::kMachineFailed);
  EXPECT_EQ(kind_of(InputError("mesh", "bad", "")), SimulationError::kBadInput);
  EXPECT_EQ(kind_of(StuckError("deadlock")), SimulationError::kCannotFinish);
  EXPECT_EQ(kind_of(InternalError("time fell")), SimulationError::kInternalFault);
  EXPECT_EQ(kind_of(std::out_of_range("map::at")), SimulationError::kInternalFault);
}

TEST(Failure, AnInternalFaultAsksForAReport) {
  EXPECT_THAT(describe_failure(std::out_of_range("map::at")).report(),
              testing::AllOf(testing::StartsWith("podsim: internal error: map::at"), testing::HasSubstr("a bug")));
}

}  // namespace
}  // namespace podsim
