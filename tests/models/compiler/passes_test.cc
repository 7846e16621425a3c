#include <numeric>

#include "engine/base/random.h"
#include "models/compiler/passes/passes.h"
#include "tests/models/compiler/nodes.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<double> collective_sizes(const Graph& graph) {
  std::vector<double> sizes;
  for (const Node& node : graph.nodes) {
    if (node.kind == Kind::kCollective) sizes.push_back(static_cast<double>(node.action->collective().size()));
  }
  return sizes;
}

std::vector<double> sizes_after(void (*pass)(Graph&), Nodes& nodes) {
  Graph graph = nodes.take_graph();
  pass(graph);
  return collective_sizes(graph);
}

XlaSettings offloading(bool all) { return {.offloads_gathers = all, .offloads_scatters = all, .offloads_sums = all}; }

TEST(NarrowGathers, CastsTheShardsUnlessTheWideArrayIsReadToo) {
  for (const bool is_read : {false, true}) {
    Nodes nodes;
    const NodeId whole = nodes.collective(Collective::ALL_GATHER, nodes.array(100));
    nodes.add({.operation = Operation::kCast, .inputs = {whole}, .shape = {{200}, 1}});
    if (is_read) nodes.kernel("reader", {whole}, 2);
    EXPECT_THAT(sizes_after(compiler::narrow_gathers, nodes), ElementsAre(is_read ? 400 : 200));
  }
}

TEST(MergeEqualCollectives, KeepsOneForEachArrayGroupAndRegion) {
  Nodes nodes;
  const NodeId x = nodes.array(100);
  const NodeId first = nodes.collective(Collective::ALL_GATHER, x);
  const NodeId reader = nodes.kernel("reader", {nodes.collective(Collective::ALL_GATHER, x)}, 2);
  const NodeId alone = nodes.kernel("reader", {nodes.collective(Collective::ALL_REDUCE, x, "z", 1)}, 2);
  nodes.collective(Collective::ALL_GATHER, x, "y", 2);
  nodes.collective(Collective::ALL_GATHER, nodes.array(100));
  nodes.loop("loop", 2, {}, [&] { nodes.collective(Collective::ALL_GATHER, x); });
  Graph graph = nodes.take_graph();
  compiler::merge_equal_collectives(graph);
  EXPECT_THAT(collective_sizes(graph), ElementsAre(400, 200, 400, 400));
  EXPECT_THAT(graph.nodes[reader].inputs, ElementsAre(first));
  EXPECT_THAT(graph.nodes[alone].inputs, ElementsAre(x));
}

TEST(MergeEqualCollectives, GathersAlongOtherDimensionsDiffer) {
  Nodes nodes;
  const NodeId x = nodes.array(8);
  for (const compiler::Shape& shape : {compiler::Shape{{8, 2}, 2}, {{2, 8}, 2}}) {
    Node gather = autodiff::collective_node(Collective::ALL_GATHER, 32, {{"x"}, 4}, x);
    gather.shape = shape;
    nodes.add(gather);
  }
  EXPECT_THAT(sizes_after(compiler::merge_equal_collectives, nodes), ElementsAre(32, 32));
}

TEST(AddBeforeSumming, LeavesOneSumOfAChain) {
  for (const Collective::Kind kind : {Collective::ALL_REDUCE, Collective::REDUCE_SCATTER}) {
    Nodes nodes;
    const auto sum = [&] { return nodes.collective(kind, nodes.array(400)); };
    const NodeId total = nodes.plus(nodes.plus(sum(), sum()), sum());
    Graph graph = nodes.take_graph();
    compiler::add_before_summing(graph);
    EXPECT_THAT(collective_sizes(graph), ElementsAre(400));
    EXPECT_TRUE(graph.nodes[total].is(kind));
    EXPECT_EQ(graph.nodes[graph.nodes[total].inputs.front()].bytes(), 400);
  }
}

TEST(AddBeforeSumming, LeavesSumsOverOtherDevicesOrWithOtherReaders) {
  Nodes nodes;
  const auto sum = [&](const char* axis) { return nodes.collective(Collective::ALL_REDUCE, nodes.array(8), axis); };
  nodes.plus(sum("x"), sum("y"));
  const NodeId shared = sum("x");
  nodes.kernel("reader", {nodes.plus(shared, sum("x")), shared}, 2);
  EXPECT_THAT(sizes_after(compiler::add_before_summing, nodes), ElementsAre(8, 8, 8, 8));
}

TEST(CombineSums, JoinsIndependentSumsUpToTheLimit) {
  Nodes nodes;
  for (int i = 0; i < 4; ++i)
    nodes.kernel("update", {nodes.collective(Collective::ALL_REDUCE, nodes.array(10 * kMebibyte))}, 2);
  const NodeId first = nodes.collective(Collective::ALL_REDUCE, nodes.array(8), "y");
  nodes.collective(Collective::ALL_REDUCE, nodes.kernel("between", {first}, 16), "y");
  EXPECT_THAT(sizes_after(compiler::combine_sums, nodes), ElementsAre(30 * kMebibyte, 10 * kMebibyte, 8, 16));
}

TEST(CombineSums, KeepsEveryByteAndPutsInputsFirst) {
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    Nodes nodes;
    std::vector<NodeId> values = {nodes.array(8)};
    const auto any = [&] { return values[random.below(static_cast<int>(values.size()))]; };
    const auto sum = [&] { return nodes.collective(Collective::ALL_REDUCE, any(), random.below(2) == 0 ? "x" : "y"); };
    for (int i = 0; i < 40; ++i) {
      NodeId value = random.below(2) == 0 ? sum() : nodes.plus(any(), any());
      if (random.below(8) == 0) nodes.loop("loop", 2, {&value}, [&] { value = nodes.plus(value, sum()); });
      values.push_back(value);
    }
    Graph graph = nodes.take_graph();
    const std::vector<double> before = collective_sizes(graph);
    compiler::combine_sums(graph);
    const std::vector<double> after = collective_sizes(graph);
    EXPECT_EQ(std::accumulate(after.begin(), after.end(), 0.0), std::accumulate(before.begin(), before.end(), 0.0));
    for (NodeId id; id < graph.nodes.end_id(); ++id) {
      for (const NodeId input : graph.nodes[id].inputs) ASSERT_LT(input, id) << seed;
    }
  }
}

TEST(ScheduleForMemory, ALastReaderThatFreesMoreThanItTakesRunsAtOnce) {
  for (const double result : {kMebibyte, 16 * kMebibyte}) {
    Nodes nodes;
    const NodeId first = nodes.kernel("a", {nodes.array(2)}, 8 * kMebibyte);
    const NodeId next = nodes.kernel("b", {first}, 8 * kMebibyte);
    nodes.kernel("c", {next}, 32 * kMebibyte);
    nodes.kernel("gradient", {first}, result);
    const std::vector<std::string> order = names_of(nodes.compile().ops());
    EXPECT_EQ(order[2], result == kMebibyte ? "gradient" : "c");
  }
}

TEST(ScheduleForMemory, ArraysOnTheHostAreLoadedAsTheyAreNeeded) {
  constexpr double kBytes = 8192 * kMebibyte;
  Nodes nodes;
  std::vector<NodeId> loads;
  for (int i = 0; i < 8; ++i) {
    const NodeId stored =
        nodes.named("stored", {.kind = Kind::kArgument, .space = compiler::MemorySpace::kHost}, kBytes);
    loads.push_back(nodes.named("load", {.kind = Kind::kCopy, .inputs = {stored}, .is_async = true}, kBytes));
  }
  NodeId x = nodes.array(2);
  for (const NodeId load : loads) x = nodes.kernel("use", {x, load}, 2);
  EXPECT_THAT(static_cast<double>(compiler::peak_bytes(nodes.compile())), Between(kBytes, 2.01 * kBytes));
}

TEST(MergeEqualCollectives, CastsToTwoTypesOfOneWidthAreNotEqual) {
  for (const DataType other : {BF16, F16}) {
    Nodes nodes;
    const NodeId x = nodes.add({.kind = Kind::kArgument, .shape = autodiff::array_of(F32, {50})});
    for (const DataType type : {BF16, other}) {
      nodes.collective(
          Collective::ALL_GATHER,
          nodes.add({.operation = Operation::kCast, .inputs = {x}, .shape = autodiff::array_of(type, {50})}));
    }
    EXPECT_EQ(sizes_after(compiler::merge_equal_collectives, nodes).size(), other == BF16 ? 1 : 2);
  }
}

TEST(HideLatency, AGatherStartsBeforeTheWorkThatDoesNotNeedIt) {
  Nodes nodes;
  const NodeId x = nodes.kernel("first", {nodes.array(2)}, 2);
  nodes.kernel("second", {x, nodes.collective(Collective::ALL_GATHER, nodes.array(100))}, 2);
  EXPECT_THAT(names_of(nodes.compile().ops()), ElementsAre("collective", "first", "second"));
}

TEST(CollectiveMatmul, IsFormedOnlyWhereXlaFormsOne) {
  const auto is_formed = [](double bytes, int ways, int readers, bool is_manual = false) {
    Nodes nodes;
    Node gather = autodiff::collective_node(Collective::ALL_GATHER, bytes, {{"x"}, ways}, nodes.array(bytes / ways));
    gather.holds = Op::ACTIVATIONS;
    gather.is_manual = is_manual;
    const NodeId whole = nodes.named("gather", gather, bytes);
    for (int i = 0; i < readers; ++i) nodes.project("matmul", whole, bytes);
    return std::ranges::count_if(nodes.compile().ops(), &Op::has_matmul) > readers;
  };
  EXPECT_TRUE(is_formed(256 * kMebibyte, 4, 1));
  EXPECT_FALSE(is_formed(128 * kMebibyte, 4, 1));
  EXPECT_FALSE(is_formed(256 * kMebibyte, 2, 1));
  EXPECT_FALSE(is_formed(256 * kMebibyte, 64, 1));
  EXPECT_FALSE(is_formed(256 * kMebibyte, 4, 2));
  EXPECT_FALSE(is_formed(256 * kMebibyte, 4, 1, true));
}

// Eight trips, each of which uses its part of a stack on the host.
void add_reloading_loop(Nodes& nodes) {
  const NodeId stack = nodes.named("stack", {.kind = Kind::kArgument, .space = compiler::MemorySpace::kHost}, 800);
  nodes.loop("loop", 8, {}, [&] {
    nodes.kernel("use", {nodes.named("load", {.kind = Kind::kCopy, .inputs = {stack}, .is_async = true}, 100)}, 2);
  });
}

TEST(PipelineReloads, ALoopLoadsATripAhead) {
  Nodes nodes;
  add_reloading_loop(nodes);
  const Program program = nodes.compile();
  const auto most = std::ranges::find(program.ops(), 7, [](const Op& op) { return op.repeat().times(); });
  ASSERT_NE(most, program.ops().end());
  EXPECT_THAT(names_of(program.ops()), ElementsAre("load", "loop"));
  EXPECT_THAT(names_of(most->repeat().ops()), ElementsAre("use", "load"));
  EXPECT_THAT(names_of(program.ops().rbegin()->repeat().ops()), ElementsAre("use"));
}

TEST(PipelineReloads, AStackMayLoadWithinEachTrip) {
  const auto loads_before_the_loop = [](bool pipelines) {
    Nodes nodes;
    add_reloading_loop(nodes);
    const Program program =
        compiler::compile(nodes.take_graph(), DeviceModel(find_chip("v5p"), false), {.pipelines_reloads = pipelines});
    return names_of(program.ops()).front() == "load";
  };
  EXPECT_FALSE(loads_before_the_loop(false));
  EXPECT_TRUE(loads_before_the_loop(true));
}

TEST(Preload, WeightsLoadWhileALoopWaitsForItsSum) {
  for (const bool sums : {false, true}) {
    Nodes nodes;
    NodeId x = nodes.array(2 * 512);
    nodes.loop("loop", 4, {&x}, [&] {
      const NodeId weights = nodes.array(2 * 512 * 512, Op::WEIGHTS);
      const auto op = std::make_shared<const Op>(ops::matmul("", {1, 512, 512}, BF16));
      x = nodes.named("matmul", {.kind = Kind::kMatmul, .inputs = {x, weights}, .action = op}, 2 * 512);
      if (sums) x = nodes.collective(Collective::ALL_REDUCE, x);
    });
    const Program program = nodes.compile();
    const auto loop = std::ranges::find_if(program.ops(), &Op::has_repeat);
    EXPECT_EQ(std::ranges::count(names_of(loop->repeat().ops()), "preload"), sums ? 1 : 0);
  }
}

TEST(HideLatency, AGatherStartsNoEarlierThanItsTimeAsks) {
  Nodes nodes;
  NodeId x = nodes.array(256 * kMebibyte);
  for (const char* name : {"first", "second"}) x = nodes.project(name, x, 256 * kMebibyte);
  nodes.kernel("reader", {x, nodes.collective(Collective::ALL_GATHER, nodes.array(100))}, 2);
  EXPECT_THAT(names_of(nodes.compile().ops()), ElementsAre("first", "collective", "second", "reader"));
}

TEST(DriveGathers, TheCoreDoesTheFirstRoundUnlessSparseCoresDo) {
  const auto shares = [](int ways, bool has_sparse_cores) {
    Nodes nodes;
    nodes.kernel("reader", {nodes.collective(Collective::ALL_GATHER, nodes.array(100), "x", ways)}, 2);
    std::vector<double> found;
    const Program program = nodes.compile({.xla = offloading(has_sparse_cores)});
    for (const Op& op : program.ops()) {
      if (op.has_wait_share()) found.push_back(op.wait_share());
    }
    return found;
  };
  EXPECT_THAT(shares(4, true), IsEmpty());
  EXPECT_THAT(shares(4, false), ElementsAre(2.0 / 3));
  EXPECT_THAT(shares(16, false), ElementsAre(2.0 / 15));
}

TEST(DriveGathers, APallasKernelWaitsForTheGatherUnderWay) {
  for (const bool has_sparse_cores : {false, true}) {
    Nodes nodes;
    Op experts;
    experts.set_name("experts");
    GroupedMatmul& matmul = *experts.mutable_grouped_matmul();
    matmul.set_rows(1024);
    matmul.set_groups(8);
    matmul.set_k(128);
    matmul.set_n(128);
    const NodeId x = nodes.add_op(experts, {nodes.array(2)}, 2);
    nodes.kernel("reader", {x, nodes.collective(Collective::ALL_GATHER, nodes.array(kMebibyte))}, 2);
    const Program program = nodes.compile({.xla = offloading(has_sparse_cores)});
    EXPECT_THAT(names_of(program.ops()), ElementsAre("collective", "experts", "reader"));
    EXPECT_EQ(std::ranges::find(program.ops(), "experts", &Op::name)->after_size(), has_sparse_cores ? 0 : 1);
  }
}

TEST(Buffers, ALoopsTemporariesLiveWithinEachTrip) {
  Nodes nodes;
  NodeId x = nodes.kernel("start", {nodes.array(2)}, 2);
  nodes.loop("loop", 3, {&x}, [&] {
    for (const double bytes : {1000, 600}) x = nodes.kernel("shrink", {nodes.kernel("grow", {x}, bytes)}, 2);
  });
  const Program program = nodes.compile();
  const auto& trip = std::ranges::find_if(program.ops(), &Op::has_repeat)->repeat().ops();
  EXPECT_EQ(std::ranges::count_if(trip, &Op::has_allocate), 3);
  EXPECT_EQ(std::ranges::count_if(trip, &Op::has_free), 3);
  EXPECT_EQ(compiler::peak_bytes(program), 1000 + 3 * 2);
}

}  // namespace
}  // namespace podsim::test
