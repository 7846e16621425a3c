// An op is split by giving each mesh axis one of its letters, or none. Its operands are resharded to match. Where an
// axis has a letter that the result lacks, each device holds one term of a sum. The result is then resharded as the
// rules want it. Resharding makes all collectives:
//
//   the axis splits, before    and after            collective
//   the terms of a sum         a dimension          reduce-scatter
//   the terms of a sum         nothing              all-reduce, which for a parameter's gradient is left to Scan
//   nothing                    a dimension          none: a slice
//   a dimension                another one          all-to-all
//   a dimension                nothing              all-gather
//
// Sources: XLA's spmd/dot_handler.cc and spmd/gather_scatter_handler.cc.

#include "models/workloads/autodiff/partition.h"

#include <map>

#include "models/chips/data_type.h"
#include "models/program/ops.h"
#include "models/workloads/autodiff/graph_writer.h"

namespace podsim::autodiff {
namespace {

// Sums of fewer terms than this are taken to add whole rows, as of a token's copies, and so stay within their lanes.
constexpr double kShortestRow = 32;

// An array as the devices hold it.
struct Split {
  Tensor local;
  Sharding sharding;
  AxisSet unreduced = 0;
};

// The axes that split the same dimension in both.
AxisSet agreeing(const Sharding& one, const Sharding& other) {
  AxisSet axes = 0;
  for (char letter = 'a'; letter <= 'z'; ++letter) axes |= one[letter] & other[letter];
  return axes;
}

class Partitioner {
 public:
  explicit Partitioner(const Tape& tape) : tape_(tape), mesh_(tape.mesh()), device_{tape.name()} {}

  DeviceTape run() {
    device_.entries.reserve(2 * static_cast<std::size_t>(tape_.end()));
    while (splits_.end_id() < tape_.forward_end()) add_next();
    device_.output = splits_[tape_.output()].local;
    device_.forward_end = device_.end();
    while (splits_.end_id() < tape_.end()) add_next();
    for (Tensor tensor; tensor < tape_.end(); ++tensor) pass_on_use(tensor);
    return std::move(device_);
  }

 private:
  void add_next() {
    const Tensor tensor = splits_.end_id();
    const Tape::Entry& entry = tape_[tensor];
    const Sharding wanted = mesh_.sharding_of(entry.shape);
    const Split made = compute(entry, wanted);
    splits_.add(reshard(tensor, made, wanted, entry.node.holds == Op::GRADIENTS));
  }

  void pass_on_use(Tensor tensor) {
    const Tape::Entry& entry = tape_[tensor];
    DeviceTape::Entry& local = device_.entries[splits_[tensor].local];
    local.saving = std::max(local.saving, entry.saving);
    local.residuals = std::max(local.residuals, entry.residuals);
    local.is_trained |= entry.is_trained;
    local.has_effect |= entry.has_effect;
    if (!entry.gradient || (!entry.is_trained && tensor != Tape::input())) return;
    local.gradient = splits_[*entry.gradient].local;
    local.replicas = mesh_.group(splits_[*entry.gradient].unreduced);
  }

  Split compute(const Tape::Entry& entry, const Sharding& wanted) {
    switch (entry.form) {
      case Form::kElementwise: return elementwise(entry, wanted);
      case Form::kEinsum: return product(entry, wanted);
      case Form::kLookUp: return look_up(entry);
      case Form::kScatter: return scatter(entry, wanted);
      case Form::kEnter: return {fetch(entry.node.inputs[0], entry.manual)};
      case Form::kLeave: return {splits_[entry.node.inputs[0]].local, entry.manual, entry.unreduced};
      case Form::kAsGiven: break;
    }
    Node node = local_node(entry, wanted);
    for (NodeId& input : node.inputs) input = splits_[input].local;
    node.work = node.work.times(node.count());
    return {add(std::move(node)), wanted};
  }

  Split elementwise(const Tape::Entry& entry, const Sharding& wanted) {
    const Tensor largest = *std::ranges::max_element(entry.node.inputs, {}, [&](Tensor x) { return tape_.count(x); });
    const bool reduces = entry.node.kind == Kind::kReduce;
    const Sharding split = reduces ? splits_[largest].sharding : wanted;
    Node node = operating(entry, split);
    const double extent = reduces ? device_[fetch(largest, split)].node.count() : node.count();
    node.work = node.work.times(extent);
    if (node.count() * kShortestRow <= extent) node.work.lane_reductions = node.count();
    Split result = result_of(std::move(node), entry, split);
    for (const Tensor input : entry.node.inputs) result.unreduced |= splits_[input].unreduced;
    return result;
  }

  // A mesh axis that splits a contracting dimension of both operands stays there. Any other follows the result. One
  // that the result does not use stays on a contracting dimension of an operand, if that is larger than the result.
  Sharding split_of_product(const Tape::Entry& entry, const Sharding& wanted) const {
    const auto summed = [&](Tensor operand) {
      const Sharding& own = splits_[operand].sharding;
      return own.only(~own.on(entry.shape).all());
    };
    const Split& lhs = splits_[entry.node.inputs[0]];
    const Split& rhs = splits_[entry.node.inputs[1]];
    Sharding split = summed(entry.node.inputs[0]).only(agreeing(lhs.sharding, rhs.sharding));
    split = split | wanted.only(~split.all());
    const AxisSet of_one = lhs.sharding.all() ^ rhs.sharding.all();
    const double results = count_of(mesh_.local(entry.shape, wanted));
    for (const Tensor operand : entry.node.inputs) {
      if (device_[splits_[operand].local].node.count() > results)
        split = split | summed(operand).only(of_one & ~split.all());
    }
    return split;
  }

  Split product(const Tape::Entry& entry, const Sharding& wanted) {
    const Sharding split = split_of_product(entry, wanted);
    Node node = operating(entry, split);
    for (NodeId& operand : node.inputs) operand = narrowed(operand, entry);
    Op op = node.action ? *node.action : matmul_of(entry, split);
    const auto set_types = [&](auto& product) {
      const DataType stored = tape_[entry.node.inputs[1]].type;
      if (entry.precision != entry.type) product.set_out_dtype(entry.type);
      if (bytes_per_element(stored) < bytes_per_element(entry.precision)) product.set_rhs_dtype(stored);
    };
    if (op.has_matmul()) set_types(*op.mutable_matmul());
    if (op.has_grouped_matmul()) set_types(*op.mutable_grouped_matmul());
    if (const double scales = tape_[entry.node.inputs[1]].scale_bytes; scales > 0 && op.has_grouped_matmul())
      op.mutable_grouped_matmul()->set_scale_bytes(scales);
    node.set_action(std::move(op));
    return result_of(std::move(node), entry, split);
  }

  Op matmul_of(const Tape::Entry& entry, const Sharding& split) const {
    const Dims& lhs = tape_[entry.node.inputs[0]].shape;
    const Dims& rhs = tape_[entry.node.inputs[1]].shape;
    ops::Sides sides{1, 1, 1};
    for (const Dim& dim : mesh_.local(entry.shape, split))
      (!has(rhs, dim.letter) ? sides.m : has(lhs, dim.letter) ? sides.batch : sides.n) *= dim.size;
    for (const Dim& dim : mesh_.local(lhs, split)) sides.k *= has(entry.shape, dim.letter) ? 1 : dim.size;
    return ops::matmul("", sides, entry.precision);
  }

  // An operand that is wider than the product's type is cast, or else quantised: one pass finds the scales, and another
  // divides by them, clips and rounds. Frozen weights were quantised beforehand. The backward pass reuses the forward
  // pass's operands, but quantises a gradient for each of its products, with their scales in it.
  Tensor narrowed(Tensor operand, const Tape::Entry& product) {
    const Node wide = device_[operand].node;
    const double usual = bytes_per_element(tape_.type());
    const double width = bytes_per_element(product.precision);
    const bool quantises = width < usual && (tape_.trains() || wide.holds != Op::WEIGHTS);
    const DataType type = quantises || width > usual ? product.precision : tape_.type();
    if (wide.shape.width < 2 * bytes_per_element(type)) return operand;  // Scales never double a width.
    if (const auto known = narrowed_.find({operand, width}); known != narrowed_.end()) return known->second;
    const std::string& name = product.node.description->name;
    Node narrow{.inputs = {operand},
                .shape = array_of(type, wide.shape.dimensions),
                .holds = wide.holds,
                .work = {.vector_ops = (quantises ? 5 : 1) * wide.count()},
                .is_stored = quantises,
                .description = described_as(name + (quantises ? " quantise" : " cast"))};
    if (quantises) {
      narrow.inputs.push_back(add({.kind = Kind::kReduce,
                                   .inputs = {operand},
                                   .shape = array_of(tape_.type(), {}),
                                   .holds = Op::ACTIVATIONS,
                                   .work = {.vector_ops = 3 * wide.count()},
                                   .description = described_as(name + " scales")}));
    }
    const Tensor result = add(std::move(narrow));
    if (splits_.end_id() < tape_.forward_end()) narrowed_[{operand, width}] = result;
    return result;
  }

  // The axes that split both a table's width and the indices' first dimension can stay on the table: each device then
  // looks up its columns for all of their indices. A device that lacks a row gives zeros.
  Split look_up(const Tape::Entry& entry) {
    const Tensor table = entry.node.inputs[0];
    const Sharding& of_table = splits_[table].sharding;
    const Sharding& of_indices = splits_[entry.node.inputs[1]].sharding;
    const AxisSet columns = of_table[entry.shape.back().letter];
    const bool stays = (columns & ~of_indices[entry.shape.front().letter]) == 0;
    const Sharding kept = stays ? of_table : of_table.only(~columns);
    const Sharding split = kept | of_indices.only(~kept.all());
    Node node = operating(entry, split);
    // Without a gather before it, only the rows that are read are cast.
    if (const Node& read = device_[node.inputs[0]].node; read.operation == Operation::kCast)
      node.inputs[0] = read.inputs[0];
    return result_of(copying_rows(std::move(node)), entry, split);
  }

  // The rows go back to their places, and the copies of a row are summed. Only where the same axes split the indices
  // and the table's width, and no other splits either, does each device do so in its own shard. Else it fills a table
  // of the whole width, which XLA sums over the axes of one dimension of the indices after another.
  Split scatter(const Tape::Entry& entry, const Sharding& wanted) {
    const Dims& indices = tape_[entry.node.inputs[1]].shape;
    const Sharding& of_indices = splits_[entry.node.inputs[1]].sharding;
    const char width = entry.shape.back().letter;
    const AxisSet first = of_indices[indices.front().letter];
    const bool stays = wanted[width] == first && first == (of_indices | wanted).all();
    const Sharding kept = stays ? wanted : wanted.only(~wanted[width]);
    const Sharding split = kept | of_indices.only(~kept.all());
    Node rows = operating(entry, split);
    Node table = rows;
    rows.shape = device_[rows.inputs[0]].node.shape;
    table.kind = rows.count() > table.count() ? Kind::kReduce : Kind::kLight;
    table.work.vector_ops = 2 * rows.count();
    table.description = described_as(rows.description->name + " sum");
    table.inputs = {add(copying_rows(rows))};
    if (rows.count() == table.count() && split.all() == 0) return {table.inputs[0]};
    Split result = result_of(std::move(table), entry, split);
    if (wanted[width] == 0 || stays || entry.sums_at_once) return result;
    const Tensor tensor = splits_.end_id();
    Sharding scattered = result.sharding;
    scattered[width] = result.unreduced & first;
    move(tensor, result, Collective::ALL_REDUCE, result.unreduced & ~first, result.sharding);
    move(tensor, result, Collective::REDUCE_SCATTER, scattered[width], scattered);
    return result;
  }

  static Node copying_rows(Node node) {
    Op op;
    Compute& copy = *op.mutable_compute();
    copy.set_bytes(ops::whole(2 * node.bytes()));
    copy.set_written_bytes(ops::whole(node.bytes()));
    copy.set_pieces(ops::whole(node.count() / node.shape.dimensions.back()));
    copy.set_gathered(true);
    node.set_action(std::move(op));
    return node;
  }

  compiler::Shape local_shape(const Tape::Entry& entry, const Sharding& sharding) const {
    compiler::Shape shape = array_of(entry.type, {});
    shape.width += entry.scale_bytes;
    for (const Dim& dim : mesh_.local(entry.shape, sharding)) shape.dimensions.push_back(dim.size);
    return shape;
  }

  Node local_node(const Tape::Entry& entry, const Sharding& sharding) const {
    Node node = entry.node;
    node.shape = local_shape(entry, sharding);
    return node;
  }

  // The node of an op that is split so, with its operands resharded to match.
  Node operating(const Tape::Entry& entry, const Sharding& split) {
    Node node = local_node(entry, split);
    for (NodeId& input : node.inputs) input = fetch(input, split);
    return node;
  }

  Split result_of(Node node, const Tape::Entry& entry, const Sharding& split) {
    const Sharding own = split.on(entry.shape);
    return {add(std::move(node)), own, split.all() & ~own.all()};
  }

  Tensor add(Node node) { return device_.entries.add({.node = std::move(node)}); }

  // Users that want an array split alike share its resharding.
  Tensor fetch(Tensor tensor, const Sharding& split) {
    const Sharding wanted = split.on(tape_[tensor].shape);
    if (wanted == splits_[tensor].sharding) return splits_[tensor].local;
    const auto [known, is_new] = fetched_.try_emplace({tensor, wanted});
    if (is_new) known->second = reshard(tensor, splits_[tensor], wanted, true).local;
    return known->second;
  }

  // Steps that shrink the array go first.
  Split reshard(Tensor tensor, Split array, const Sharding& wanted, bool leaves_sum) {
    if (array.sharding == wanted && array.unreduced == 0) return array;
    const AxisSet scattered = array.unreduced & wanted.all();
    move(tensor, array, Collective::REDUCE_SCATTER, scattered, array.sharding | wanted.only(scattered));
    const AxisSet sliced = wanted.all() & ~array.sharding.all();
    move(tensor, array, std::nullopt, sliced, array.sharding | wanted.only(sliced));
    move(tensor, array, Collective::ALL_REDUCE, leaves_sum ? 0 : array.unreduced, array.sharding);
    const AxisSet moved = wanted.all() & ~agreeing(array.sharding, wanted);
    move(tensor, array, Collective::ALL_TO_ALL, moved, array.sharding.only(~moved) | wanted.only(moved));
    move(tensor, array, Collective::ALL_GATHER, array.sharding.all() & ~wanted.all(), wanted);
    return array;
  }

  // One collective, or else a slice, that leaves the array split as `next`.
  void move(Tensor tensor, Split& array, std::optional<Collective::Kind> kind, AxisSet axes, const Sharding& next) {
    static const std::map<std::optional<Collective::Kind>, std::string> kWords = {
        {std::nullopt, " slice"},
        {Collective::REDUCE_SCATTER, " scatter"},
        {Collective::ALL_REDUCE, " sum"},
        {Collective::ALL_TO_ALL, " exchange"},
        {Collective::ALL_GATHER, " gather"}};
    if (axes == 0) return;
    const Tape::Entry& entry = tape_[tensor];
    const compiler::Shape shape = local_shape(entry, next);
    const double bytes = kind == Collective::ALL_GATHER ? shape.bytes() : device_[array.local].node.bytes();
    Node node = kind ? collective_node(*kind, bytes, mesh_.group(axes), array.local)
                     : Node{.kind = Kind::kSlice, .inputs = {array.local}};
    node.shape = shape;
    node.holds = entry.node.holds;
    const Tensor named = entry.node.operation == Operation::kCast ? entry.node.inputs[0] : tensor;
    node.description = described_as(tape_.name_of(named) + kWords.at(kind));
    array = {add(std::move(node)), next, array.unreduced & ~axes};
  }

  const Tape& tape_;
  const Mesh& mesh_;
  DeviceTape device_;
  IdVector<Tensor, Split> splits_;  // Of the tape's tensors so far, each as the rules want it.
  std::map<std::pair<Tensor, Sharding>, Tensor> fetched_;
  std::map<std::pair<Tensor, double>, Tensor> narrowed_;
};

}  // namespace

void DeviceTape::save_all() {
  saves_all = true;
  for (Tensor tensor; tensor < forward_end; ++tensor) {
    Entry& entry = entries[tensor];
    if (entry.node.holds == Op::ACTIVATIONS && !entry.node.is(Collective::ALL_GATHER)) entry.saving = Saving::kKeep;
  }
}

void DeviceTape::prefix_names(const std::string& prefix) {
  for (Entry& entry : entries) entry.node.description = described_as(prefix + entry.node.description->name);
}

DeviceTape partition(const Tape& tape) { return Partitioner(tape).run(); }

}  // namespace podsim::autodiff
