#include "engine/base/random.h"
#include "models/compiler/passes/passes.h"
#include "tests/models/compiler/nodes.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

// A loop that casts and gathers its slice of 8 layers of 1,000 weights.
Graph gathering_loop(DataType stored) {
  Nodes nodes;
  const NodeId stack = nodes.add({.kind = Kind::kArgument,
                                  .shape = autodiff::array_of(stored, {8, 1000}),
                                  .description = autodiff::described_as("weights")});
  nodes.loop("loop", 8, {}, [&] {
    const NodeId slice =
        nodes.add({.kind = Kind::kSlice, .inputs = {stack}, .shape = autodiff::array_of(stored, {1000})});
    nodes.collective(Collective::ALL_GATHER,
                     nodes.named("cast", {.operation = Operation::kCast, .inputs = {slice}}, 2000));
  });
  return nodes.take_graph();
}

TEST(HoistCasts, AWideStackIsCastWholeBeforeItsLoop) {
  for (const DataType stored : {F32, F16}) {
    Graph graph = gathering_loop(stored);
    compiler::hoist_casts(graph);
    const Node& cast = *std::ranges::find(graph.nodes, Operation::kCast, &Node::operation);
    EXPECT_EQ(cast.region == compiler::kEntry, stored == F32);
    EXPECT_EQ(cast.bytes(), stored == F32 ? 8 * 2000 : 2000);
  }
}

TEST(PadKernelArrays, HeadsFillWholeLanesOnlyAtAPallasKernel) {
  Nodes nodes;
  Op attention;
  attention.mutable_attention();
  const auto heads_of = [&](double size) { return nodes.add({.shape = autodiff::array_of(BF16, {10, size})}); };
  const std::vector<NodeId> heads = {heads_of(64), heads_of(128), heads_of(192), heads_of(192)};
  nodes.add_op(attention, {heads[0], heads[1], heads[2]});
  Graph graph = nodes.take_graph();
  compiler::pad_kernel_arrays(graph);
  std::vector<double> sizes;
  sizes.reserve(heads.size());
  for (const NodeId id : heads) sizes.push_back(graph.nodes[id].bytes() / 20);
  EXPECT_THAT(sizes, testing::ElementsAre(128, 128, 256, 192));
}

// Attention's backward pass may be two kernels, which are written as one repeat.
TEST(PadKernelArrays, KernelsInARepeatCountToo) {
  Nodes nodes;
  Op attention;
  attention.mutable_attention();
  const NodeId heads = nodes.add({.shape = autodiff::array_of(BF16, {10, 64})});
  nodes.add_op(ops::repeat(1, {attention, attention}), {heads});
  Graph graph = nodes.take_graph();
  compiler::pad_kernel_arrays(graph);
  EXPECT_EQ(graph.nodes[heads].bytes(), 10 * 128 * 2);
}

// 100 MiB are read early and late, and wait while 80 MiB are held.
Program waiting_array(std::int64_t hbm_bytes) {
  Nodes nodes;
  const NodeId waiting = nodes.kernel("waiting", {nodes.array(2)}, 100 * kMebibyte);
  NodeId x = nodes.kernel("early", {waiting}, 2);
  x = nodes.kernel("shrink", {nodes.kernel("grow", {x}, 80 * kMebibyte)}, 2);
  nodes.kernel("late", {x, waiting}, 2);
  return nodes.compile_for(hbm_bytes);
}

TEST(Rematerialise, AnArrayIsMadeAgainOnlyWhereItWouldNotFit) {
  using testing::ElementsAre;
  const Program roomy = waiting_array(200 * kMiB);
  EXPECT_THAT(names_of(roomy.ops()), ElementsAre("waiting", "early", "grow", "shrink", "late"));
  EXPECT_EQ(compiler::peak_bytes(roomy) / kMiB, 180);
  for (const std::int64_t capacity : {150 * kMiB, 50 * kMiB}) {
    const Program tight = waiting_array(capacity);
    EXPECT_THAT(names_of(tight.ops()), ElementsAre("waiting", "early", "grow", "shrink", "waiting#2", "late"));
    EXPECT_EQ(compiler::peak_bytes(tight) / kMiB, 100);
  }
}

TEST(Rematerialise, WhatALoopHasFilledStays) {
  Nodes nodes;
  NodeId stack = nodes.kernel("zeros", {}, 100 * kMebibyte);
  nodes.loop("loop", 4, {&stack}, [&] {
    stack = nodes.named("store", {.kind = Kind::kUpdate, .inputs = {stack, nodes.array(2)}}, 100 * kMebibyte);
  });
  const NodeId x =
      nodes.kernel("shrink", {nodes.kernel("grow", {nodes.kernel("early", {stack}, 2)}, 80 * kMebibyte)}, 2);
  nodes.kernel("late", {x, stack}, 2);
  EXPECT_EQ(compiler::peak_bytes(nodes.compile_for(150 * kMiB)) / kMiB, 180);
}

// Running a reader again does not make the buffer anew, so the smaller array is the one to drop.
TEST(Rematerialise, ABufferThatNoOpWritesStays) {
  Nodes nodes;
  const NodeId given = nodes.named("given", {.kind = Kind::kEmpty}, 100 * kMebibyte);
  const NodeId waiting = nodes.kernel("waiting", {nodes.array(2)}, 20 * kMebibyte);
  NodeId x = nodes.kernel("early", {given, waiting}, 2);
  x = nodes.kernel("shrink", {nodes.kernel("grow", {x}, 80 * kMebibyte)}, 2);
  nodes.kernel("late", {x, given, waiting}, 2);
  const Program program = nodes.compile_for(190 * kMiB);
  EXPECT_THAT(names_of(program.ops()), testing::ElementsAre("waiting", "early", "grow", "shrink", "waiting#2", "late"));
  EXPECT_EQ(compiler::peak_bytes(program) / kMiB, 100 + 80);
}

// To run the kernel again would drop its second result too, and lose what was written into that.
TEST(Rematerialise, AnArrayStaysIfAnotherOfItsKernelWasUpdated) {
  Nodes nodes;
  const NodeId both = nodes.kernel("both", {nodes.array(2)}, 0);
  const NodeId waiting = nodes.named("first", {.kind = Kind::kPart, .inputs = {both}}, 100 * kMebibyte);
  NodeId stack = nodes.named("second", {.kind = Kind::kPart, .inputs = {both}}, 40 * kMebibyte);
  stack = nodes.named("store", {.kind = Kind::kUpdate, .inputs = {stack, nodes.array(2)}}, 40 * kMebibyte);
  NodeId x = nodes.kernel("early", {waiting, stack}, 2);
  x = nodes.kernel("shrink", {nodes.kernel("grow", {x}, 80 * kMebibyte)}, 2);
  nodes.kernel("late", {x, waiting, stack}, 2);
  EXPECT_EQ(compiler::peak_bytes(nodes.compile_for(200 * kMiB)) / kMiB, 100 + 40 + 80);
}

// To make either operand of "late" again holds as much as before, so each would drop the other in turn.
TEST(Rematerialise, AKernelRunsAgainOnlyOnceForAReader) {
  Nodes nodes;
  const NodeId waiting = nodes.kernel("waiting", {nodes.array(2)}, 200 * kMebibyte);
  const NodeId both = nodes.kernel("both", {nodes.kernel("early", {waiting}, 2)}, 0);
  const NodeId first = nodes.named("first", {.kind = Kind::kPart, .inputs = {both}}, 100 * kMebibyte);
  const NodeId second = nodes.named("second", {.kind = Kind::kPart, .inputs = {both}}, 100 * kMebibyte);
  const NodeId x = nodes.kernel("late", {nodes.kernel("of first", {first}, 60 * kMebibyte), second}, 2);
  nodes.kernel("last", {x, waiting}, 2);
  const Program program = nodes.compile_for(50 * kMiB);
  EXPECT_EQ(compiler::peak_bytes(program) / kMiB, 100 + 100 + 60);
  EXPECT_LE(names_of(program.ops()).size(), 6 + 3);  // A copy each of "waiting", "both" and "of first".
}

TEST(Rematerialise, ACopyDoesNotWaitForATransferThatItDoesNotRead) {
  Nodes nodes;
  const NodeId waiting = nodes.kernel("waiting", {nodes.array(2)}, 100 * kMebibyte);
  NodeId x = nodes.kernel("early", {waiting}, 2);
  x = nodes.kernel("shrink", {nodes.kernel("grow", {x}, 80 * kMebibyte)}, 2);
  nodes.kernel("late", {nodes.collective(Collective::ALL_REDUCE, x), waiting}, 2);
  const Program program = nodes.compile_for(150 * kMiB);
  const auto copy = std::ranges::find(program.ops(), "waiting#2", &Op::name);
  ASSERT_NE(copy, program.ops().end());
  EXPECT_THAT(copy->after(), testing::IsEmpty());
}

// Each array is far too small a share of the peak to be worth a round of its own.
TEST(Rematerialise, ManySmallArraysAreDroppedTogether) {
  constexpr int kArrays = 1000;
  Nodes nodes;
  const NodeId given = nodes.array(2);
  NodeId x = given;
  std::vector<NodeId> waiting;
  for (int i = 0; i < kArrays; ++i)
    x = nodes.kernel("early", {x, waiting.emplace_back(nodes.kernel("waiting", {given}, kMebibyte / 2))}, 2);
  for (; !waiting.empty(); waiting.pop_back()) x = nodes.kernel("late", {x, waiting.back()}, 2);
  const Program program = nodes.compile_for(300 * kMiB + 1024);
  EXPECT_EQ(compiler::peak_bytes(program) / kMiB, 300);
  EXPECT_EQ(names_of(program.ops()).size(), 3 * kArrays + (kArrays - 2 * 300));
}

// Either result alone frees less than the input that must then be kept.
TEST(Rematerialise, AllWaitingResultsOfAKernelCountAsItsGain) {
  Nodes nodes;
  const NodeId both = nodes.kernel("both", {nodes.kernel("input", {nodes.array(2)}, 60 * kMebibyte)}, 0);
  const NodeId first = nodes.named("first", {.kind = Kind::kPart, .inputs = {both}}, 50 * kMebibyte);
  const NodeId second = nodes.named("second", {.kind = Kind::kPart, .inputs = {both}}, 50 * kMebibyte);
  NodeId x = nodes.kernel("early", {first, second}, 2);
  x = nodes.kernel("shrink", {nodes.kernel("grow", {x}, 200 * kMebibyte)}, 2);
  nodes.kernel("late", {x, first, second}, 2);
  EXPECT_EQ(compiler::peak_bytes(nodes.compile_for(270 * kMiB)) / kMiB, 60 + 200);
}

struct Life {
  std::int64_t size;
  int first;
  int last;
};

Program program_of(const std::vector<Life>& lives, int moments) {
  Program program;
  for (int now = 0; now < moments; ++now) {
    for (std::size_t i = 0; i < lives.size(); ++i) {
      if (lives[i].first != now) continue;
      Op& op = *program.add_ops();
      op.set_name(std::to_string(i));
      op.set_allocate(lives[i].size);
      op.set_certainty(Op::TEMPORARY);
    }
    for (std::size_t i = 0; i < lives.size(); ++i) {
      if (lives[i].last == now) program.add_ops()->set_free(std::to_string(i));
    }
  }
  return program;
}

// At most 6 are alive at once. By size, both buffers of 4 go to offset 0, and those of 2 above them and each other.
// By length of life, those of 2 go to 0 and 2, and the second 4 finds no gap below them.
TEST(PackHeap, HoldsTheGapsOfTheBetterOfItsTwoOrders) {
  Program program = program_of({{2, 0, 1}, {4, 0, 0}, {2, 1, 2}, {4, 2, 2}}, 3);
  EXPECT_EQ(compiler::peak_bytes(program), 6);
  compiler::pack_heap(program);
  EXPECT_EQ(compiler::peak_bytes(program), 8);
}

TEST(PackHeap, LiesBetweenWhatIsAliveAndAllThatIsEverAllocated) {
  Random random(1);
  int with_gaps = 0;
  for (int round = 0; round < 200; ++round) {
    std::vector<Life> lives(12);
    std::int64_t all = 0;
    for (Life& life : lives) {
      const int first = random.below(10);
      life = {1 + random.below(100), first, first + random.below(10 - first)};
      all += life.size;
    }
    Program program = program_of(lives, 10);
    const std::int64_t alive = compiler::peak_bytes(program);
    compiler::pack_heap(program);
    EXPECT_THAT(compiler::peak_bytes(program), Between(alive, all)) << round;
    with_gaps += compiler::peak_bytes(program) > alive ? 1 : 0;
  }
  EXPECT_GT(with_gaps, 0);
}

}  // namespace
}  // namespace podsim::test
