#pragma once

#include "models/chips/catalog.h"
#include "models/compiler/compile.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/graph_writer.h"

namespace podsim::test {

using compiler::Graph;
using compiler::Kind;
using compiler::Node;
using compiler::NodeId;
using compiler::Operation;

inline constexpr double kMebibyte = 1 << 20;

// Writes a few nodes of bf16, which are named by their kind unless they are given a name.
class Nodes : public autodiff::GraphWriter {
 public:
  NodeId array(double bytes, Op::Content holds = Op::ACTIVATIONS) {
    return named("array", {.kind = Kind::kArgument, .holds = holds}, bytes);
  }

  NodeId collective(Collective::Kind kind, NodeId x, const std::string& axis = "x", int ways = 4) {
    const double bytes = (*this)[x].bytes();
    const double whole = kind == Collective::ALL_GATHER ? ways * bytes : bytes;
    Node node = autodiff::collective_node(kind, whole, {{axis}, ways}, x);
    node.holds = (*this)[x].holds;
    return named("collective", node, kind == Collective::REDUCE_SCATTER ? bytes / ways : whole);
  }

  NodeId plus(NodeId a, NodeId b) {
    return named("plus", {.operation = Operation::kAdd, .inputs = {a, b}}, (*this)[a].bytes());
  }

  NodeId kernel(const std::string& name, std::vector<NodeId> inputs, double bytes) {
    return named(name, {.kind = Kind::kOpaque, .inputs = std::move(inputs)}, bytes);
  }

  NodeId project(const std::string& name, NodeId x, double bytes) {
    constexpr double kSide = 8192;
    const Op op = ops::matmul("", {(*this)[x].count() / kSide, kSide, kSide}, BF16);
    const NodeId weights = array(2 * kSide * kSide, Op::WEIGHTS);
    return named(name,
                 {.kind = Kind::kMatmul,
                  .inputs = {x, weights},
                  .holds = Op::ACTIVATIONS,
                  .action = std::make_shared<const Op>(op)},
                 bytes);
  }

  NodeId named(const std::string& name, Node node, double bytes) {
    node.shape = autodiff::array_of(BF16, {bytes / 2});
    node.description = autodiff::described_as(name);
    return add(std::move(node));
  }

  Program compile(const compiler::Options& options = {}) {
    return compiler::compile(take_graph(), DeviceModel(find_chip("v5p"), true), options);
  }

  Program compile_for(std::int64_t hbm_bytes) {
    Chip chip = find_chip("v5p");
    chip.set_hbm_capacity(hbm_bytes);
    chip.clear_hbm_reserved();
    return compiler::compile(take_graph(), DeviceModel(chip, false));
  }
};

// Of the ops that take time.
template <typename Ops>
std::vector<std::string> names_of(const Ops& ops) {
  std::vector<std::string> names;
  for (const Op& op : ops) {
    if (!op.has_allocate() && !op.has_free() && !op.name().empty()) names.push_back(op.name());
  }
  return names;
}

}  // namespace podsim::test
