#include <google/protobuf/text_format.h>

#include <list>

#include "engine/base/check.h"
#include "models/chips/catalog.h"
#include "models/pod/run/executor.h"
#include "tests/support/scenario_runs.h"

namespace podsim {
namespace {

using namespace std::chrono_literals;

template <typename Message>
Message from_text(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

// A line of four ideal chips with links of 50 GB/s, on which programs are not folded.
class SharedEngine : public testing::Test {
 protected:
  explicit SharedEngine(const std::string& faults = "")
      : pod_(round_chip(), true, from_text<Layout>("shape: '4x1' " + faults)) {}

  static Chip round_chip() {
    Chip chip = find_chip("v5e");
    chip.mutable_fabric()->set_ici_bandwidth(test::kLink);
    chip.mutable_fabric()->set_ici_latency(0);
    return chip;
  }

  const FoldedPlan& plan(const std::string& ops, bool fold = false) {
    RunOptions options;
    options.set_fold(fold);
    return plans_.emplace_back(pod_, placement_, programs_.emplace_back(from_text<Program>(ops)), options, warnings_);
  }

  Warnings warnings_;
  Pod pod_;
  Placement placement_{pod_.fabric, MeshSpec(), warnings_};
  std::list<Program> programs_;
  std::list<FoldedPlan> plans_;
  Engine engine_;
};

TEST_F(SharedEngine, ProgramsContendForALink) {
  // Both cross the middle link. They share it until the smaller has sent 50 GB, at 2 s; the larger has 1 s left then.
  const FoldedPlan& large = plan("ops { transfer { from: 0 to: 2 size: 100000000000 } }");
  const FoldedPlan& small = plan("ops { transfer { from: 1 to: 3 size: 50000000000 } }");
  PodResources resources(pod_, large.folding, engine_);
  const auto first = start_program(large, resources);
  const auto second = start_program(small, resources);
  while (engine_.step()) continue;
  EXPECT_EQ(first->take_record().time, 3s);
  EXPECT_EQ(second->take_record().time, 2s);
}

TEST_F(SharedEngine, AProgramCountsTimeFromItsOwnStart) {
  const FoldedPlan& late = plan("ops { transfer { from: 0 to: 1 size: 50000000000 start: 2 } }");
  PodResources resources(pod_, late.folding, engine_);
  for (const Duration end : {3s, 6s}) {
    const auto executor = start_program(late, resources);
    while (engine_.step()) continue;
    EXPECT_EQ(engine_.now(), end);
    EXPECT_EQ(executor->take_record().time, 3s);
  }
}

TEST_F(SharedEngine, PlansThatAreFoldedDifferentlyCannotShare) {
  const FoldedPlan& folded = plan("ops { delay: 1 }", true);
  PodResources resources(pod_, folded.folding, engine_);
  EXPECT_THROW(start_program(plan("ops { delay: 1 }"), resources), InternalError);
}

class SharedEngineWithAFault : public SharedEngine {
 protected:
  SharedEngineWithAFault() : SharedEngine("faults { link { from: 1 to: 2 } factor: 0 at: 1 until: 5 }") {}
};

TEST_F(SharedEngineWithAFault, EveryProgramWaitsForTheLinkToRecover) {
  // Each has 2 s of work on its own direction of the link, which is dead for 4 s.
  const FoldedPlan& right = plan("ops { transfer { from: 0 to: 3 size: 100000000000 } }");
  const FoldedPlan& left = plan("ops { transfer { from: 3 to: 0 size: 100000000000 } }");
  PodResources resources(pod_, right.folding, engine_);
  const std::array executors = {start_program(right, resources), start_program(left, resources)};
  while (engine_.step()) continue;
  for (const auto& executor : executors) EXPECT_EQ(executor->take_record().time, 6s);
}

}  // namespace
}  // namespace podsim
