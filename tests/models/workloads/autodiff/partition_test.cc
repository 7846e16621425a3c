#include "models/workloads/autodiff/partition.h"

#include <fmt/format.h>

#include "engine/base/random.h"
#include "engine/base/text.h"
#include "models/workloads/autodiff/manual.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using autodiff::Dims;
using autodiff::Tape;
using autodiff::Tensor;
using testing::ElementsAre;
using testing::IsEmpty;

// The logical axes X and Y are on the mesh axes of those names, and XY is on both.
const autodiff::Mesh& mesh() {
  static const autodiff::Mesh kMesh({{"x", "x", 4}, {"y", "y", 2}}, {{"X", {"x"}}, {"Y", {"y"}}, {"XY", {"x", "y"}}});
  return kMesh;
}

// As in "all_gather x 1024", with the bytes of the whole array.
std::vector<std::string> collectives_of(const autodiff::DeviceTape& tape) {
  std::vector<std::string> all;
  for (const auto& entry : tape.entries) {
    if (entry.node.kind != compiler::Kind::kCollective) continue;
    const Collective& own = entry.node.action->collective();
    all.push_back(
        fmt::format("{} {} {}", lower_case(Collective::Kind_Name(own.kind())), fmt::join(own.axes(), ""), own.size()));
  }
  return all;
}

autodiff::DeviceTape product(const Dims& lhs, const Dims& rhs, const Dims& result, bool trains = false) {
  Tape tape("block", mesh(), lhs, BF16, trains);
  const Tensor weights = autodiff::argument(tape, "weights", rhs, BF16, Op::WEIGHTS);
  tape[weights].is_trained = true;
  tape.finish(autodiff::einsum(tape, "product", Tape::input(), weights, result, BF16));
  return autodiff::partition(tape);
}

// A[i, k] x B[k, j], by the logical axes of those four dimensions and of the result's two.
std::vector<std::string> traffic(std::array<std::string_view, 6> axes, double k = 32) {
  return collectives_of(product({{'i', 16, axes[0]}, {'k', k, axes[1]}}, {{'k', k, axes[2]}, {'j', 64, axes[3]}},
                                {{'i', 16, axes[4]}, {'j', 64, axes[5]}}));
}

TEST(Partition, AnEinsumGetsTheCollectiveThatXlaGivesIt) {
  EXPECT_THAT(traffic({"X", "", "", "", "X", ""}), IsEmpty());
  EXPECT_THAT(traffic({"", "X", "X", "", "", ""}), ElementsAre("all_reduce x 2048"));
  EXPECT_THAT(traffic({"", "X", "X", "", "", "X"}), ElementsAre("reduce_scatter x 2048"));
  EXPECT_THAT(traffic({"X", "", "X", "", "X", ""}), ElementsAre("all_gather x 4096"));
  EXPECT_THAT(traffic({"", "X", "", "X", "", "X"}), ElementsAre("all_gather x 1024"));
  EXPECT_THAT(traffic({"X", "", "", "X", "", "X"}), ElementsAre("all_gather x 1024"));
  // Where only one operand is split along the sum, the smaller of it and the result travels.
  EXPECT_THAT(traffic({"", "X", "", "", "", ""}), ElementsAre("all_gather x 1024"));
  EXPECT_THAT(traffic({"", "X", "", "", "", ""}, 1024), ElementsAre("all_reduce x 2048"));
  EXPECT_THAT(traffic({"", "X", "", "", "X", ""}), ElementsAre("all_to_all x 256"));
}

TEST(Partition, ARuleIsSkippedIfTheArrayUsesOneOfItsAxes) {
  const Dims local = mesh().local({{'i', 16, "XY"}, {'j', 16, "Y"}});
  EXPECT_EQ(local[0].size, 16);
  EXPECT_EQ(local[1].size, 8);
}

TEST(Partition, AWeightsGradientIsScatteredOverItsShardsAndLeftToBeSummedOverItsReplicas) {
  const auto tape =
      product({{'i', 16, "XY"}, {'k', 32}}, {{'k', 32, "X"}, {'j', 64}}, {{'i', 16, "XY"}, {'j', 64}}, true);
  EXPECT_THAT(collectives_of(tape), ElementsAre("all_gather x 4096", "reduce_scatter x 4096"));
  EXPECT_THAT(tape[Tensor(1)].replicas.axes, ElementsAre("y"));
}

TEST(Partition, ANormOverASplitDimensionSumsItsStatistics) {
  Tape tape("block", mesh(), {{'i', 16, "Y"}, {'k', 32, "X"}}, BF16, false);
  tape.finish(autodiff::normalize(tape, "norm", Tape::input()));
  EXPECT_THAT(collectives_of(autodiff::partition(tape)), ElementsAre("all_reduce x 16"));
}

TEST(Partition, ALookUpMovesRowsOrElseTheTable) {
  const auto traffic_of = [](std::string_view of_length) {
    const Dims ids = {{'b', 8, "X"}, {'s', 16, of_length}};
    Tape tape("block", mesh(), ids, BF16, false);
    const Tensor table =
        autodiff::argument(tape, "table", {{'v', 1000}, {'d', 64, of_length.empty() ? "X" : "XY"}}, BF16, Op::WEIGHTS);
    tape.finish(autodiff::take_rows(tape, "rows", table, Tape::input(), {ids[0], ids[1], {'d', 64}}));
    return collectives_of(autodiff::partition(tape));
  };
  EXPECT_THAT(traffic_of(""), ElementsAre("all_gather x 256", "all_to_all x 4096"));
  EXPECT_THAT(traffic_of("Y"), ElementsAre("all_gather xy 128000"));
}

TEST(Partition, WhatAManualRegionGathersHasItsGradientScattered) {
  const Dims shape = {{'i', 16, "X"}, {'k', 32}};
  Tape tape("block", mesh(), shape, BF16, true);
  const autodiff::ManualRegion region(tape, mesh().in_role("x"));
  const Tensor whole = region.enter(Tape::input(), {});
  EXPECT_EQ(tape.count(whole), 16 * 32);
  tape.finish(region.leave(autodiff::kernel(tape, "kernel", {whole}, autodiff::rows_of(4, 32), Op(), Op()), shape));
  EXPECT_THAT(collectives_of(autodiff::partition(tape)), ElementsAre("all_gather x 1024", "reduce_scatter x 1024"));
}

// However the three arrays are split, each device gets its part of the result, and no product is lost.
TEST(Partition, AnySplitDoesAllTheWork) {
  Random random(1);
  const auto any = [&] { return std::array<std::string_view, 4>{"", "X", "Y", "XY"}[random.below(4)]; };
  for (int trial = 0; trial < 200; ++trial) {
    const Dims result = {{'i', 16, any()}, {'j', 64, any()}};
    const Dims weights = {{'k', 32, any()}, {'j', 64, any()}};
    const auto tape = product({{'i', 16, any()}, {'k', 32, any()}}, weights, result, true);
    EXPECT_EQ(tape[tape.output].node.count(), count_of(mesh().local(result)));
    EXPECT_EQ(tape[tape[Tensor(1)].gradient.value()].node.count(), count_of(mesh().local(weights)));
    for (const auto& entry : tape.entries) {
      if (entry.node.kind != compiler::Kind::kMatmul) continue;
      const Matmul& matmul = entry.node.action->matmul();
      EXPECT_THAT(matmul.flops() / (2 * 16 * 32 * 64), Between(1.0 / 8, 1));
      EXPECT_EQ(tape[entry.node.inputs[0]].node.count(), matmul.m() * matmul.k());
      EXPECT_EQ(tape[entry.node.inputs[1]].node.count(), matmul.k() * matmul.n());
    }
  }
}

}  // namespace
}  // namespace podsim::test
