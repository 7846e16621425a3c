#include "models/workloads/hlo/graph_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/compiler/actions.h"
#include "models/workloads/hlo/choices.h"
#include "models/workloads/hlo/donation.h"
#include "models/workloads/hlo/matmul_shapes.h"
#include "models/workloads/hlo/opcodes.h"
#include "models/workloads/hlo/trip_count.h"
#include "models/workloads/hlo/work.h"

namespace podsim::hlo {
namespace {

using Kind = Node::Kind;

constexpr int kDeepestCall = 100;
constexpr std::int64_t kMostInlined = 20'000'000;

// The work of a comparison sort, or of keeping the best k, for each element.
double sorting_factor(const Instruction& instruction, const ValueShape& input) {
  const auto dimension = integers_in(instruction.attributes["dimensions"]);
  const bool is_known = !dimension.empty() && static_cast<std::size_t>(dimension[0]) < input.dimensions.size();
  const auto length = is_known ? input.dimensions[dimension[0]] : to_integer(instruction.attributes["k"]).value_or(2);
  const double rounds = std::log2(std::max(2.0, static_cast<double>(length)));
  return rounds * (rounds + 1);  // A bitonic network, at a compare and a select each.
}

// Whether a loop's body hands on this element of its state as it came.
bool is_invariant(const Computation& body, std::size_t index) {
  const Instruction& root = body.instructions[body.root];
  if (root.opcode != "tuple" || index >= root.operands.size()) return false;
  const Instruction* element = &body.instructions[root.operands[index]];
  while (element->opcode == "copy" && !element->operands.empty()) element = &body.instructions[element->operands[0]];
  return element->opcode == "get-tuple-element" && !element->operands.empty() &&
         body.instructions[element->operands[0]].opcode == "parameter" &&
         element->attributes["index"] == std::to_string(index);
}

class Builder {
 public:
  Builder(const Module& module, const HloWorkload& workload, Warnings& warnings)
      : module_(module), choices_(module, workload, warnings), warnings_(warnings) {}

  ModuleGraph run() {
    graph_.is_compiled = module_.attributes["is_scheduled"] == "true";
    const Computation& entry = module_.computations[module_.entry];
    std::vector<Value> arguments(entry.instructions.size());
    for (const Instruction& instruction : entry.instructions) {
      if (instruction.opcode != "parameter") continue;
      arguments[parameter_number(instruction, arguments.size())] = leaves_for(
          instruction.shape, [&](const ValueShape& leaf) { return add(Kind::kArgument, instruction, leaf, {}); });
    }
    const Value result = inline_call(entry, arguments);
    graph_.regions[compiler::kEntry].results = result.leaves();
    graph_.donations = find_donations(module_, graph_, arguments, result);
    choices_.check_all_used();
    return std::move(graph_);
  }

 private:
  // One instruction, with its operands' values.
  struct Site {
    const Computation& computation;
    const Instruction& instruction;
    std::vector<Value> operands;

    const ValueShape& operand_shape(std::size_t i) const {
      return computation.instructions[instruction.operands[i]].shape;
    }
    std::vector<NodeId> inputs() const { return Value{.elements = operands}.leaves(); }
  };

  [[noreturn]] void refuse(const Instruction& instruction) const {
    throw module_.error(instruction.name, fmt::format("this {} does not fit its operands", instruction.opcode),
                        "dump the module again");
  }

  std::size_t parameter_number(const Instruction& parameter, std::size_t count) const {
    const auto number = static_cast<std::size_t>(to_integer(parameter.literal).value_or(-1));
    if (number >= count) refuse(parameter);
    return number;
  }

  template <typename Make>
  Value leaves_for(const ValueShape& shape, const Make& make) {
    if (!shape.is_tuple()) return {make(shape)};
    Value value;
    for (const ValueShape& element : shape.elements) value.elements.push_back(leaves_for(element, make));
    return value;
  }

  std::shared_ptr<const compiler::Description> describe(const Instruction& instruction) {
    auto& known = descriptions_[&instruction];
    if (known) return known;
    const std::string name(instruction.name);
    const std::string_view jax_name = nested_value(instruction.attributes["metadata"], "op_name");
    return known = std::make_shared<const compiler::Description>(
               compiler::Description{.name = name,
                                     .label = jax_name.empty() ? "" : fmt::format("{} ({})", jax_name, name),
                                     .source = module_.source_of(instruction),
                                     .origin = name});
  }

  NodeId add(Kind kind, const Instruction& instruction, const ValueShape& shape, std::vector<NodeId> inputs) {
    Node node{.kind = kind,
              .region = region_,
              .inputs = std::move(inputs),
              .count = shape.count,
              .bytes = shape.padded_bytes,
              .space = shape.space,
              .is_gathered = instruction.opcode == "gather" || instruction.opcode == "scatter",
              .is_constant = instruction.opcode == "constant",
              .is_async = in_async_call_,
              .description = describe(instruction),
              .fusion = fusion_};
    const bool depends_on_device = instruction.opcode == "partition-id" || instruction.opcode == "replica-id" ||
                                   std::any_of(node.inputs.begin(), node.inputs.end(), [&](NodeId id) {
                                     return graph_.facts[id].depends_on_device && graph_.nodes[id].kind != Kind::kLoop;
                                   });
    graph_.facts.add(
        {&instruction, depends_on_device, kind == Kind::kLight ? counter_of(graph_, instruction, node) : std::nullopt});
    return graph_.nodes.add(std::move(node));
  }

  // The value of the node just added, in parts if it has several results.
  Value results_of(NodeId id, const ValueShape& shape) {
    if (!shape.is_tuple()) return {id};
    graph_.nodes[id].bytes = 0;
    const Instruction& instruction = *graph_.facts[id].instruction;
    return leaves_for(shape, [&](const ValueShape& leaf) { return add(Kind::kPart, instruction, leaf, {id}); });
  }

  Value inline_call(const Computation& computation, const std::vector<Value>& arguments) {
    inlined_ += std::ssize(computation.instructions);
    if (++depth_ > kDeepestCall || inlined_ > kMostInlined) {
      throw module_.error(computation.name,
                          fmt::format("inlining calls passes the limit of {} levels or {} instructions", kDeepestCall,
                                      format_count(kMostInlined)),
                          "check that no computation calls itself");
    }
    std::vector<Value> values;
    values.reserve(computation.instructions.size());
    for (const Instruction& instruction : computation.instructions) {
      if (instruction.opcode == "parameter") {
        values.push_back(arguments[parameter_number(instruction, arguments.size())]);
      } else if (instruction.opcode == "get-tuple-element") {
        if (instruction.operands.empty()) refuse(instruction);
        values.push_back(element(instruction, values[instruction.operands[0]],
                                 to_integer(instruction.attributes["index"]).value_or(-1)));
      } else {
        Site site{computation, instruction};
        for (const int operand : instruction.operands) {
          site.operands.push_back(values[operand]);
          inlined_ += std::ssize(values[operand].elements);
        }
        values.push_back(evaluate(site));
      }
      if (!values.back().fits(instruction.shape)) refuse(instruction);
    }
    --depth_;
    return std::move(values[computation.root]);
  }

  const Value& element(const Instruction& instruction, const Value& tuple, std::int64_t index) const {
    if (index < 0 || index >= std::ssize(tuple.elements)) refuse(instruction);
    return tuple.elements[index];
  }

  Value evaluate(Site& site) {
    const Instruction& instruction = site.instruction;
    const std::string_view opcode = instruction.opcode;
    if (opcode == "tuple") return {.elements = std::move(site.operands)};
    if (const auto cost = choices_.given_cost(site.computation, instruction)) return opaque(site, cost);
    if (is_view(instruction, graph_.is_compiled)) return site.operands[0];
    if (const auto traits = traits_of(opcode)) return primitive(site, *traits);
    if (opcode == "call") return inline_call(module_.computation(instruction.attributes["to_apply"]), site.operands);
    if (opcode == "fusion") return fusion(site);
    if (site.operands.empty()) return opaque(site, std::nullopt);
    if (instruction.attributes["custom_call_target"].starts_with("\"AsyncCollective")) return collective_marker(site);
    if (opcode == "while") return loop(site);
    if (opcode == "conditional") return conditional(site);
    if (opcode == "opt-barrier") return barrier(site);
    if (const auto kind = collective_kind(opcode)) return collective(site, *kind);
    if (opcode.ends_with("-start")) return start_async(site);
    if (opcode.ends_with("-update") || opcode == "all-reduce-done") return site.operands[0];
    if (opcode.ends_with("-done") && opcode != "send-done" && opcode != "recv-done") {
      return element(instruction, site.operands[0], opcode == "copy-done" ? 0 : 1);
    }
    return opaque(site, std::nullopt);
  }

  Value primitive(const Site& site, const OpcodeTraits& traits) {
    const Instruction& instruction = site.instruction;
    std::vector<NodeId> inputs = site.inputs();
    const std::size_t least = traits.kind == Kind::kUpdate || traits.kind == Kind::kMatmul  ? 2
                              : traits.kind == Kind::kSlice || traits.kind == Kind::kOpaque ? 1
                                                                                            : 0;
    if (inputs.size() < least || site.operands.size() < least) refuse(instruction);
    double elements = instruction.shape.count;
    if (traits.kind == Kind::kUpdate)
      elements = graph_.nodes[instruction.opcode == "scatter" ? inputs.back() : inputs[1]].count;
    if (traits.kind == Kind::kReduce && !inputs.empty()) elements = std::max(elements, site.operand_shape(0).count);
    if (traits.kind == Kind::kOpaque)
      elements = site.operand_shape(0).count * sorting_factor(instruction, site.operand_shape(0));

    const NodeId id = add(instruction.shape.is_tuple() && traits.kind != Kind::kReduce ? Kind::kOpaque : traits.kind,
                          instruction, instruction.shape, std::move(inputs));
    Node& node = graph_.nodes[id];
    node.work = work_of(site.computation, instruction, traits, elements);
    if (node.kind == Kind::kUpdate) {
      const bool is_scatter = instruction.opcode == "scatter";
      const double written =
          is_scatter ? elements : std::max(elements, instruction.shape.count_in_tiles(site.operand_shape(1)));
      node.written_share = std::min(1.0, written / std::max(1.0, node.count));
      node.merges = is_scatter || written > elements;
      if (written > elements) node.work.sub_tile_bytes = node.written_share * node.bytes;
    }
    if (node.kind == Kind::kMatmul)
      node.action = std::make_shared<const Op>(product_op(module_, site.computation, instruction, warnings_));
    return results_of(id, instruction.shape);
  }

  Value opaque(const Site& site, std::optional<Op> cost) {
    const std::string_view target = site.instruction.attributes["custom_call_target"];
    if (!cost && (target == "\"ConcatBitcast\"" || target == "\"AllocateBuffer\"")) cost.emplace().mutable_compute();
    const NodeId id = add(Kind::kOpaque, site.instruction, site.instruction.shape, site.inputs());
    if (cost) {
      graph_.nodes[id].action = std::make_shared<const Op>(std::move(*cost));
    } else {
      choices_.note_unknown_cost(site.instruction);
    }
    return results_of(id, site.instruction.shape);
  }

  Value fusion(const Site& site) {
    const auto outer = fusion_;
    if (!outer) fusion_ = std::make_shared<const compiler::Description>(*describe(site.instruction));
    const NodeId first = graph_.nodes.end_id();
    Value value = inline_call(module_.computation(site.instruction.attributes["calls"]), site.operands);
    fusion_ = outer;
    place_in_memory(value, site.instruction.shape, first);
    return value;
  }

  // Only the fusion itself says in which memory its results are.
  void place_in_memory(const Value& value, const ValueShape& shape, NodeId first) {
    if (!value.fits(shape)) return;
    if (value.node && *value.node >= first) graph_.nodes[*value.node].space = shape.space;
    for (std::size_t i = 0; i < value.elements.size(); ++i)
      place_in_memory(value.elements[i], shape.elements[i], first);
  }

  // What comes out of a barrier waits for all that goes in, which keeps recomputation from running early.
  Value barrier(const Site& site) {
    const std::vector<NodeId> inputs = site.inputs();
    if (!site.operands[0].fits(site.instruction.shape)) refuse(site.instruction);
    const NodeId gate = add(Kind::kBarrier, site.instruction, ValueShape(), inputs);
    auto input = inputs.begin();
    return leaves_for(site.instruction.shape, [&](const ValueShape& leaf) {
      return add(Kind::kLight, site.instruction, leaf, {*input++, gate});
    });
  }

  Value conditional(const Site& site) {
    const Attributes& attributes = site.instruction.attributes;
    std::vector<const Computation*> branches;
    if (const std::string_view list = attributes["branch_computations"]; list.size() > 2) {
      for (const std::string_view name : split(list.substr(1, list.size() - 2), ','))
        branches.push_back(&module_.computation(name));
    } else {
      branches = {&module_.computation(attributes["true_computation"]),
                  &module_.computation(attributes["false_computation"])};
    }
    if (site.operands.size() != branches.size() + 1) refuse(site.instruction);
    const std::size_t taken = choices_.branch(site.instruction, branches);
    return inline_call(*branches[taken], {site.operands[taken + 1]});
  }

  Value loop(const Site& site) {
    const Instruction& instruction = site.instruction;
    const Computation& body = module_.computation(instruction.attributes["body"]);
    if (!site.operands[0].fits(instruction.shape)) refuse(instruction);
    const RegionId inner = graph_.regions.add({.parent = region_});
    const RegionId outer = std::exchange(region_, inner);

    // What never changes is not carried: the body uses the outer node, and may compute it anew if that is cheaper.
    Value state = site.operands[0];
    const std::size_t parts = instruction.shape.is_tuple() ? state.elements.size() : 1;
    const auto for_each_carried = [&](auto& value, const auto& visit) {
      for (std::size_t i = 0; i < parts; ++i) {
        if (!instruction.shape.is_tuple()) return visit(value, instruction.shape);
        if (!is_invariant(body, i)) visit(value.elements[i], instruction.shape.elements[i]);
      }
    };
    std::vector<Region::Carry> carries;
    std::vector<NodeId> initial;
    for_each_carried(state, [&](Value& part, const ValueShape& shape) {
      for (const NodeId id : part.leaves()) initial.push_back(id);
      part = leaves_for(shape, [&](const ValueShape& leaf) {
        const NodeId id = add(Kind::kCarry, instruction, leaf, {});
        graph_.facts[id].counter = Counter{id};
        carries.push_back({initial[carries.size()], id});
        return id;
      });
    });
    const Value condition = inline_call(module_.computation(instruction.attributes["condition"]), {state});
    const Value next = inline_call(body, {state});
    if (!next.fits(instruction.shape) || !condition.node) refuse(instruction);
    auto carry = carries.begin();
    for_each_carried(next, [&](const Value& part, const ValueShape& /*shape*/) {
      for (const NodeId id : part.leaves()) {
        (carry++)->next = id;
        graph_.regions[inner].results.push_back(id);
      }
    });

    region_ = outer;
    const NodeId id = add(Kind::kLoop, instruction, ValueShape(), initial);
    graph_.nodes[id].body = inner;
    carry = carries.begin();
    for_each_carried(state, [&](Value& part, const ValueShape& shape) {
      part = leaves_for(
          shape, [&](const ValueShape& leaf) { return (carry++)->result = add(Kind::kPart, instruction, leaf, {id}); });
    });
    Region& region = graph_.regions[inner];
    region.carries = std::move(carries);
    region.trips = choices_.trips(instruction, derive_trips(graph_, region, *condition.node));
    return state;
  }

  Value collective(const Site& site, Collective::Kind kind) {
    const Instruction& instruction = site.instruction;
    const bool is_start = instruction.opcode.ends_with("-start");
    const bool has_context = is_start && kind != Collective::ALL_REDUCE;  // (operands, results, ...)
    if (has_context && instruction.shape.elements.size() < 2) refuse(instruction);
    const ValueShape& shape = has_context ? instruction.shape.elements[1] : instruction.shape;

    // A TPU overlaps a collective with several fusions by writing a copy of it into each.
    const std::pair channel(region_, instruction.attributes["channel_id"]);
    const bool may_be_copy = fusion_ && !channel.second.empty();
    if (const auto first = fused_collectives_.find(channel); may_be_copy && first != fused_collectives_.end())
      return first->second;

    const bool has_one_payload = instruction.opcode.starts_with("ragged") || kind == Collective::PERMUTE;
    double size = 0;
    for (std::size_t i = 0; i < (has_one_payload ? 1 : site.operands.size()); ++i) size += site.operand_shape(i).bytes;
    if (instruction.opcode == "ragged-all-to-all") size = std::min(size, shape.bytes);  // The other is a worst case.
    const NodeId id = add(Kind::kCollective, instruction, shape, site.inputs());
    graph_.nodes[id].is_async |= is_start || !graph_.is_compiled || (may_be_copy && fusion_->name.starts_with("async"));
    Op op;
    op.mutable_collective()->set_kind(kind);
    op.mutable_collective()->set_size(compiler::whole_bytes(kind == Collective::ALL_GATHER ? shape.bytes : size));
    graph_.nodes[id].action = std::make_shared<const Op>(std::move(op));
    Value value = results_of(id, shape);
    if (may_be_copy) fused_collectives_[channel] = value;
    return has_context ? with_context(site, 1, value) : value;
  }

  // The custom calls that open and close a collective within fusions only hand it on; its first user waits for it.
  Value collective_marker(const Site& site) {
    for (const Value& operand : site.operands) {
      const std::vector<NodeId> leaves = operand.leaves();
      if (leaves.empty()) continue;
      const Node& first = graph_.nodes[leaves.front()];
      if ((first.kind == Kind::kPart ? graph_.nodes[first.inputs.front()] : first).kind != Kind::kCollective) continue;
      if (operand.fits(site.instruction.shape)) return operand;
      return leaves_for(site.instruction.shape, [&](const ValueShape& /*leaf*/) { return leaves.front(); });
    }
    return opaque(site, std::nullopt);
  }

  // The tuple that a -start returns: the result at one index, and elsewhere things that nobody reads.
  Value with_context(const Site& site, std::size_t index, const Value& result) {
    const std::vector<NodeId> leaves = result.leaves();
    if (index >= site.instruction.shape.elements.size() || leaves.empty()) refuse(site.instruction);
    Value value = leaves_for(site.instruction.shape, [&](const ValueShape& /*leaf*/) { return leaves.front(); });
    value.elements[index] = result;
    return value;
  }

  Value start_async(const Site& site) {
    const Instruction& instruction = site.instruction;
    const bool is_call = !instruction.attributes["calls"].empty();
    const std::size_t index = instruction.opcode == "copy-start" ? 0 : 1;
    if (instruction.shape.elements.size() < 2) refuse(instruction);
    const ValueShape& shape = instruction.shape.elements[index];
    const bool was_async = std::exchange(in_async_call_, true);
    const Value result = is_call ? inline_call(module_.computation(instruction.attributes["calls"]), site.operands)
                                 : results_of(add(Kind::kCopy, instruction, shape, site.inputs()), shape);
    in_async_call_ = was_async;
    return with_context(site, index, result);
  }

  const Module& module_;
  Choices choices_;
  Warnings& warnings_;
  ModuleGraph graph_;
  RegionId region_ = compiler::kEntry;
  int depth_ = 0;
  std::int64_t inlined_ = 0;
  std::unordered_map<const Instruction*, std::shared_ptr<const compiler::Description>> descriptions_;
  std::shared_ptr<const compiler::Description> fusion_;  // The outermost one that is being inlined.
  bool in_async_call_ = false;
  std::map<std::pair<RegionId, std::string_view>, Value> fused_collectives_;
};

}  // namespace

ModuleGraph build_graph(const Module& module, const HloWorkload& workload, Warnings& warnings) {
  return Builder(module, workload, warnings).run();
}

}  // namespace podsim::hlo
