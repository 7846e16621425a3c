#include <fmt/format.h>

#include "models/chips/catalog.h"
#include "models/compiler/compile.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/primitives.h"
#include "models/workloads/autodiff/scan.h"
#include "tests/support/scenario_runs.h"

namespace podsim::test {
namespace {

using autodiff::Tape;
using autodiff::Tensor;

constexpr double kRows = 4096;
constexpr double kSide = 2048;
constexpr double kArray = 2 * kRows * kSide;  // The bytes of the activations.
constexpr double kWeights = 2 * kSide * kSide;
constexpr double kProduct = 2 * kRows * kSide * kSide;  // FLOPs.
constexpr int kBlocks = 6;

Tensor project(Tape& tape, const std::string& name, Tensor x, char from, char to) {
  const Tensor weights = autodiff::argument(tape, name + " weights", {{from, kSide}, {to, kSide}}, BF16, Op::WEIGHTS);
  tape[weights].is_trained = true;
  return autodiff::einsum(tape, name, x, weights, {{'n', kRows}, {to, kSide}}, BF16);
}

// Blocks of x + f(x W1) W2.
Program compile_blocks(bool trains, autodiff::Saving hidden_saving = autodiff::Saving::kRecompute) {
  const autodiff::Mesh one_device;
  Tape tape("block", one_device, autodiff::rows_of(kRows, kSide), BF16, trains);
  const Tensor hidden = project(tape, "up", Tape::input(), 'w', 'f');
  tape[hidden].saving = hidden_saving;
  const Tensor y = project(tape, "down", autodiff::map(tape, "f", {hidden}, {.vector_ops = 1}), 'f', 'w');
  tape.finish(autodiff::sum(tape, "residual", y, Tape::input()));
  const autodiff::DeviceTape block = autodiff::partition(tape);
  autodiff::GraphWriter writer;
  autodiff::Scan scan(writer, block, kBlocks, {.gradients = BF16});
  const auto output = scan.forward(std::nullopt);
  if (trains) scan.backward(output, autodiff::Scan::Sum::kOwn);
  return compiler::compile(writer.take_graph(), DeviceModel(find_chip("v5p"), true));
}

template <typename Ops, typename Measure>
double total(const Ops& ops, const Measure& measure) {
  double sum = 0;
  for (const Op& op : ops)
    sum += measure(op) + static_cast<double>(op.repeat().times()) * total(op.repeat().ops(), measure);
  return sum;
}

double flops_of(const Program& program) {
  return total(program.ops(), [](const Op& op) { return op.matmul().flops(); });
}

TEST(Compiler, FusesElementwiseWorkIntoMatmuls) {
  const Program program = compile_blocks(false);
  EXPECT_EQ(total(program.ops(), [](const Op& op) { return op.has_compute(); }), 0);
  // Each matmul reads an array and its weights, and writes an array. The second also reads the residual.
  const auto bytes = [](const Op& op) {
    const Matmul& matmul = op.matmul();
    return static_cast<double>(matmul.lhs_bytes() + matmul.rhs_bytes() + matmul.out_bytes() +
                               matmul.fused().other_bytes());
  };
  EXPECT_EQ(total(program.ops(), bytes), kBlocks * (5 * kArray + 2 * kWeights));
  EXPECT_EQ(compiler::peak_bytes(program), kBlocks * 2 * kWeights + 2 * kArray);
}

TEST(Autodiff, RecomputesOnlyWhatAGradientNeedsAndIsNotSaved) {
  // Two matmuls forward, four backward, and the first again. No gradient needs the second's result.
  const Program recomputed = compile_blocks(true);
  const Program kept = compile_blocks(true, autodiff::Saving::kKeep);
  EXPECT_EQ(flops_of(recomputed), kBlocks * 7 * kProduct);
  EXPECT_EQ(flops_of(kept), kBlocks * 6 * kProduct);
  EXPECT_THAT(static_cast<double>(compiler::peak_bytes(kept) - compiler::peak_bytes(recomputed)),
              Between((kBlocks - 2) * kArray, kBlocks * kArray));
}

TEST(Autodiff, AnOffloadedActivationLeavesAndReturnsOnceForEachBlock) {
  const Program program = compile_blocks(true, autodiff::Saving::kOffload);
  EXPECT_EQ(flops_of(program), kBlocks * 6 * kProduct);
  EXPECT_EQ(total(program.ops(), [](const Op& op) { return static_cast<double>(op.to_host()); }), kBlocks * kArray);
  EXPECT_EQ(total(program.ops(), [](const Op& op) { return static_cast<double>(op.from_host()); }), kBlocks * kArray);
}

TEST(Autodiff, OnlyASumAlongRowsCrossesLanes) {
  const auto lane_reductions = [](const autodiff::Dims& result) {
    const autodiff::Mesh one_device;
    Tape tape("block", one_device, autodiff::rows_of(kRows, kSide), BF16, false);
    tape.finish(autodiff::reduce(tape, "sum", {Tape::input()}, result, {}));
    return autodiff::partition(tape).entries.back().node.work.lane_reductions;
  };
  EXPECT_EQ(lane_reductions({{'n', kRows}}), kRows);
  EXPECT_EQ(lane_reductions(autodiff::rows_of(kRows / 8, kSide)), 0);
}

Summary run_module(const std::string& body) {
  return run_hlo("chip: v5p, shape: 1, ideal: true", "HloModule m\nENTRY main {\n" + body + "}\n");
}

TEST(Compiler, ACastForOneMatmulIsNotStored) {
  const Summary got = run_module(R"(x = bf16[8,1024] parameter(0)
    stored = f32[1024,4096] parameter(1)
    narrow = bf16[1024,4096] convert(stored)
    ROOT y = bf16[8,4096] dot(x, narrow), lhs_contracting_dims={1}, rhs_contracting_dims={0})");
  EXPECT_EQ(got.hbm_peak_split().weights(), 4 * 1024 * 4096);
  EXPECT_EQ(got.hbm_peak_split().activations(), 2 * 8 * (1024 + 4096));
}

TEST(Compiler, ACastMovesBeforeTheGatherOfItsWeights) {
  const Summary got = run_hlo("slice: v5p-8", R"(HloModule m
ENTRY main {
  x = bf16[8,1024] parameter(0)
  shard = f32[256,4096] parameter(1)
  whole = f32[1024,4096] all-gather(shard), replica_groups={{0,1,2,3}}, dimensions={0}
  narrow = bf16[1024,4096] convert(whole)
  ROOT y = bf16[8,4096] dot(x, narrow), lhs_contracting_dims={1}, rhs_contracting_dims={0}
})");
  EXPECT_EQ(bytes_of(got, "all_gather"), 2 * 1024 * 4096);
}

// Two words that are mixed round after round, as in a random number generator.
TEST(Compiler, ALongElementwiseChainIsOneLoop) {
  std::string body = "a0 = u32[1048576] parameter(0)\nb0 = u32[1048576] parameter(1)\n";
  for (int round = 1; round <= 20; ++round) {
    body += fmt::format("a{0} = u32[1048576] add(a{1}, b{1})\nb{0} = u32[1048576] xor(a{0}, b{1})\n", round, round - 1);
  }
  EXPECT_EQ(run_module(body + "ROOT y = u32[1048576] or(a20, b20)\n").hbm_peak_bytes(), 3 * 4 * 1048576);
}

}  // namespace
}  // namespace podsim::test
