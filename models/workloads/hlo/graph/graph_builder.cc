#include "models/workloads/hlo/graph/graph_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/workloads/hlo/costs/choices.h"
#include "models/workloads/hlo/costs/known_kernels.h"
#include "models/workloads/hlo/costs/matmul_shapes.h"
#include "models/workloads/hlo/costs/work.h"
#include "models/workloads/hlo/graph/branch_weight.h"
#include "models/workloads/hlo/graph/communication.h"
#include "models/workloads/hlo/graph/donation.h"
#include "models/workloads/hlo/graph/host_memory.h"
#include "models/workloads/hlo/graph/trip_count.h"
#include "models/workloads/hlo/module/async_ops.h"

namespace podsim::hlo {
namespace {

using Kind = Node::Kind;

constexpr int kDeepestCall = 100;
constexpr std::int64_t kMostInlined = 20'000'000;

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

// State that a module's builder shares with the builders that weigh its branches.
struct Inlining {
  int depth = 0;
  std::int64_t instructions = 0;
  std::unordered_map<const Computation*, double> branch_weights;
};

class Builder : NodeMaker {
 public:
  Builder(const Module& module, const HloWorkload& workload, Notices& notices, Inlining& inlining)
      : NodeMaker(module, notices), workload_(workload), choices_(module, workload, notices), inlining_(inlining) {
    graph.is_compiled = module.is_compiled();
  }

  ModuleGraph run() {
    const Computation& entry = module.computations[module.entry];
    const std::vector<Value> arguments = arguments_of(entry);
    Value result = inline_call(entry, arguments);
    if (module.result_layout && !graph.is_compiled)
      move_results(entry.instructions[entry.root], *module.result_layout, result);
    graph.regions[compiler::kEntry].results = result.leaves();
    graph.donations = find_donations(module, graph, arguments, result);
    choices_.check_all_used();
    return std::move(graph);
  }

 private:
  std::vector<Value> arguments_of(const Computation& computation) {
    std::vector<Value> arguments(computation.instructions.size());
    for (const Instruction& instruction : computation.instructions) {
      if (instruction.opcode != "parameter") continue;
      arguments[parameter_number(instruction, arguments.size())] = leaves_for(
          instruction.shape, [&](const ValueShape& leaf) { return add(Kind::kArgument, instruction, leaf, {}); });
    }
    return arguments;
  }

  void move_results(const Instruction& root, const ValueShape& layout, Value& result) {
    if (!result.fits(layout)) refuse(root);
    result.for_each_leaf(layout, [&](NodeId& id, const ValueShape& leaf) { id = host_.moved(root, id, leaf.space); });
  }

  std::size_t parameter_number(const Instruction& parameter, std::size_t count) const {
    const auto number = static_cast<std::size_t>(to_integer(parameter.literal).value_or(-1));
    if (number >= count) refuse(parameter);
    return number;
  }

  Value inline_call(const Computation& computation, const std::vector<Value>& arguments) {
    inlining_.instructions += std::ssize(computation.instructions);
    if (++inlining_.depth > kDeepestCall || inlining_.instructions > kMostInlined) {
      throw module.error(computation.name,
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
          inlining_.instructions += std::ssize(values[operand].elements);
        }
        values.push_back(evaluate(site));
      }
      if (!values.back().fits(instruction.shape)) refuse(instruction);
    }
    --inlining_.depth;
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
    if (opcode.ends_with("-start")) return start_async(site);
    if (auto cost = choices_.given_cost(site.computation, instruction)) return opaque(site, std::move(cost));
    if (is_view(instruction, graph.is_compiled) && site.operands[0].fits(instruction.shape)) return site.operands[0];
    if (auto moved = host_.transfer(site)) return std::move(*moved);
    if (does_nothing(instruction)) return unwritten(instruction, instruction.shape);
    if (const auto traits = traits_of(instruction)) return primitive(site, *traits);
    if (opcode == "call") return inline_call(module.computation(instruction.attributes["to_apply"]), site.operands);
    if (opcode == "fusion") return inline_fusion(site);
    if (site.operands.empty()) return opaque(site, std::nullopt);
    if (opcode == "while") return loop(site);
    if (opcode == "conditional") return conditional(site);
    if (opcode == "opt-barrier") return barrier(site);
    if (instruction.target().starts_with("AsyncCollective")) return communication_.marker(site);
    if (opcode == "send") return communication_.send(site);
    if (opcode == "recv-done") return communication_.received(site);
    if (const auto kind = collective_kind(opcode)) {
      host_.stream_in(site);
      return communication_.collective(site, *kind);
    }
    if (opcode.ends_with("-update")) return site.operands[0];
    if (opcode == "all-reduce-done" && site.operands[0].fits(instruction.shape)) return site.operands[0];
    if (opcode.ends_with("-done")) return element(instruction, site.operands[0], opcode == "copy-done" ? 0 : 1);
    return opaque(site, std::nullopt);
  }

  Value primitive(Site& site, const OpcodeTraits& traits) {
    if (const auto on_host = host_.slice_or_update(site)) return {on_host};
    host_.stream_in(site);
    const Instruction& instruction = site.instruction;
    std::vector<NodeId> inputs = site.inputs();
    const std::size_t least = traits.kind == Kind::kUpdate || traits.kind == Kind::kMatmul  ? 2
                              : traits.kind == Kind::kSlice || traits.kind == Kind::kOpaque ? 1
                                                                                            : 0;
    if (inputs.size() < least || site.operands.size() < least) refuse(instruction);
    const double elements = traits.kind == Kind::kUpdate
                                ? graph.nodes[instruction.opcode == "scatter" ? inputs.back() : inputs[1]].count()
                                : elements_of(module, site.computation, instruction, traits);

    const NodeId id = add(instruction.shape.is_tuple() && traits.kind != Kind::kReduce ? Kind::kOpaque : traits.kind,
                          instruction, instruction.shape, std::move(inputs));
    Node& node = graph.nodes[id];
    node.work = work_of(site.computation, instruction, traits, elements);
    if (node.kind == Kind::kUpdate) {
      const bool is_scatter = instruction.opcode == "scatter";
      const double written =
          is_scatter ? elements : std::max(elements, instruction.shape.count_in_tiles(site.operand_shape(1)));
      node.written_share = std::min(1.0, written / std::max(1.0, node.count()));
      node.merges = is_scatter || written > elements;
      if (written > elements) node.work.sub_tile_bytes = node.written_share * node.bytes();
    }
    if (node.kind == Kind::kMatmul)
      node.set_action(product_op(module, instruction, site.operand_shape(0), site.operand_shape(1), notices));
    return results_of(id, instruction.shape);
  }

  Value opaque(Site& site, std::optional<Op> cost) {
    const Instruction& instruction = site.instruction;
    if (!cost && instruction.target() == "ConcatBitcast") cost.emplace().mutable_compute();
    if (!cost) choices_.note_unknown_cost(instruction);
    host_.stream_in(site);
    const double remote_bytes = estimated(instruction, "remote_bytes_transferred").value_or(0);
    std::vector<NodeId> inputs = site.inputs();
    if (cost && remote_bytes > 0) {
      // The kernel and its remote writes run side by side, and its results are whole once both have ended.
      const NodeId writes = communication_.remote_writes(site, remote_bytes);
      inputs.insert(inputs.end(), {writes, add_kernel(instruction, ValueShape(), inputs, cost)});
      cost.emplace().set_delay(0);
    }
    const NodeId kernel = add_kernel(instruction, instruction.shape, std::move(inputs), cost);
    graph.nodes[kernel].is_unknown = !cost;
    Value result = results_of(kernel, instruction.shape);
    alias_results(module, instruction, site.operands, result, graph);
    return result;
  }

  NodeId add_kernel(const Instruction& instruction, const ValueShape& shape, std::vector<NodeId> inputs,
                    std::optional<Op> cost) {
    const NodeId id = add(Kind::kOpaque, instruction, shape, std::move(inputs));
    if (cost) graph.nodes[id].set_action(std::move(*cost));
    return id;
  }

  Value inline_fusion(const Site& site) {
    const auto outer = fusion;
    if (!outer) fusion = std::make_shared<const compiler::Description>(*describe(site.instruction));
    const NodeId first = graph.nodes.end_id();
    Value value = inline_call(module.computation(site.instruction.attributes["calls"]), site.operands);
    fusion = outer;
    if (!value.fits(site.instruction.shape)) refuse(site.instruction);
    // Only the fusion itself says in which memory its results are.
    value.for_each_leaf(site.instruction.shape, [&](NodeId id, const ValueShape& leaf) {
      if (id >= first) graph.nodes[id].space = leaf.space;
    });
    return value;
  }

  // What comes out of a barrier waits for all that goes in, which keeps recomputation from running early.
  Value barrier(const Site& site) {
    if (!site.operands[0].fits(site.instruction.shape)) refuse(site.instruction);
    const NodeId gate = add(Kind::kBarrier, site.instruction, ValueShape(), site.inputs());
    Value value = site.operands[0];
    value.for_each_leaf(site.instruction.shape, [&](NodeId& id, const ValueShape& leaf) {
      if (!host_.holds(id)) id = add(Kind::kLight, site.instruction, leaf, {id, gate});
    });
    return value;
  }

  Value conditional(const Site& site) {
    const Attributes& attributes = site.instruction.attributes;
    std::vector<const Computation*> branches;
    if (const std::string_view list = attributes["branch_computations"]; list.size() > 2) {
      for (const std::string_view name : split(list.substr(1, list.size() - 2), ','))
        branches.push_back(&module.computation(name));
    } else {
      branches = {&module.computation(attributes["true_computation"]),
                  &module.computation(attributes["false_computation"])};
    }
    if (site.operands.size() != branches.size() + 1) refuse(site.instruction);
    const std::size_t taken =
        choices_.branch(site.instruction, branches.size(), [&](std::size_t i) { return weight_of(*branches[i]); });
    return inline_call(*branches[taken], {site.operands[taken + 1]});
  }

  // A branch is built by itself to be weighed, so that its loops and kernels count as they would run.
  double weight_of(const Computation& branch) {
    if (const auto known = inlining_.branch_weights.find(&branch); known != inlining_.branch_weights.end())
      return known->second;
    Notices unheard;
    Builder alone(module, workload_, unheard, inlining_);
    alone.inline_call(branch, alone.arguments_of(branch));
    return inlining_.branch_weights[&branch] = branch_weight(alone.graph);
  }

  Value loop(const Site& site) {
    const Instruction& instruction = site.instruction;
    const Computation& body = module.computation(instruction.attributes["body"]);
    if (!site.operands[0].fits(instruction.shape)) refuse(instruction);
    const RegionId inner = graph.regions.add({.parent = region});
    const RegionId outer = std::exchange(region, inner);

    // What never changes is not carried: the body uses the outer node, and may compute it anew if that is cheaper.
    Value state = site.operands[0];
    const auto for_each_carried = [&](Value& value, const auto& visit) {
      if (!instruction.shape.is_tuple()) return value.for_each_leaf(instruction.shape, visit);
      for (std::size_t i = 0; i < value.elements.size(); ++i) {
        if (!is_invariant(body, i)) value.elements[i].for_each_leaf(instruction.shape.elements[i], visit);
      }
    };
    std::vector<Region::Carry> carries;
    for_each_carried(state, [&](NodeId& id, const ValueShape& leaf) {
      const NodeId inside = add(Kind::kCarry, instruction, leaf, {});
      graph.facts[inside].counter = Counter{inside};
      if (host_.holds(id)) graph.nodes[inside].space = MemorySpace::kHost;
      carries.push_back({std::exchange(id, inside), inside});
    });
    const Value condition = inline_call(module.computation(instruction.attributes["condition"]), {state});
    Value next = inline_call(body, {state});
    if (!next.fits(instruction.shape) || !condition.node) refuse(instruction);
    auto carry = carries.begin();
    for_each_carried(next, [&](NodeId id, const ValueShape& /*leaf*/) { (carry++)->next = id; });

    region = outer;
    std::vector<NodeId> initial;
    for (Region::Carry& variable : carries) {
      if (!graph.is_compiled && host_.holds(variable.next)) {
        graph.nodes[variable.inside].space = MemorySpace::kHost;
        variable.initial = host_.buffer_on_host(instruction, variable.initial);
      }
      initial.push_back(variable.initial);
      graph.regions[inner].results.push_back(variable.next);
    }
    const NodeId whole = add(Kind::kLoop, instruction, ValueShape(), std::move(initial));
    graph.nodes[whole].body = inner;
    carry = carries.begin();
    for_each_carried(state, [&](NodeId& id, const ValueShape& leaf) {
      id = carry->result = add(Kind::kPart, instruction, leaf, {whole});
      if (host_.holds((carry++)->next)) graph.nodes[id].space = MemorySpace::kHost;
    });
    Region& own = graph.regions[inner];
    own.carries = std::move(carries);
    own.trips = choices_.trips(instruction, derive_trips(graph, own, *condition.node));
    return state;
  }

  Value start_async(const Site& site) {
    const Instruction& start = site.instruction;
    const auto index = result_index(start);
    if (index && start.shape.elements.size() < 2) refuse(start);
    const bool was_async = std::exchange(in_async_call, true);
    Value result = run_started({site.computation, graph.started_ops.emplace_back(started_op(start)), site.operands});
    in_async_call = was_async;
    if (!index) return result;

    // Nobody reads the rest of the tuple.
    const std::vector<NodeId> leaves = result.leaves();
    const NodeId filler = leaves.empty() ? add(Kind::kEmpty, start, ValueShape(), {}) : leaves.front();
    Value value = leaves_for(start.shape, [&](const ValueShape& /*leaf*/) { return filler; });
    value.elements[*index] = std::move(result);
    return value;
  }

  Value run_started(Site site) {
    const Instruction& op = site.instruction;
    if (op.opcode == "copy" || op.opcode == "slice" || op.opcode == "dynamic-slice")
      return results_of(add(Kind::kCopy, op, op.shape, site.inputs()), op.shape);
    if (op.opcode != "fusion" && !op.attributes["calls"].empty())
      return inline_call(module.computation(op.attributes["calls"]), site.operands);
    if (op.opcode.ends_with("-start")) refuse(op);
    return evaluate(site);
  }

  const HloWorkload& workload_;
  Choices choices_;
  Inlining& inlining_;
  HostMemory host_{*this};
  Communication communication_{*this};
};

}  // namespace

ModuleGraph build_graph(const Module& module, const HloWorkload& workload, Notices& notices) {
  Inlining inlining;
  return Builder(module, workload, notices, inlining).run();
}

}  // namespace podsim::hlo
