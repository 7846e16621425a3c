#include "models/workloads/hlo/emitter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "engine/base/quantity.h"
#include "models/workloads/hlo/fusion.h"
#include "models/workloads/hlo/schedule.h"
#include "models/workloads/hlo/storage.h"

namespace podsim::hlo {
namespace {

using Kind = Node::Kind;
using Ops = google::protobuf::RepeatedPtrField<Op>;

// The share of HBM that gathered weights may take before they are needed.
constexpr double kPrefetchShare = 1.0 / 32;

std::int64_t whole_bytes(double bytes) { return std::llround(std::min(bytes, static_cast<double>(kLargestSize))); }

class Emitter {
 public:
  Emitter(const Module& module, const Graph& graph, const GroupTable& groups, const DeviceModel& device)
      : module_(module),
        graph_(graph),
        groups_(groups),
        device_(device),
        kernels_(form_kernels(graph)),
        home_(assign_storage(graph)),
        writer_(graph.nodes.size(), -1) {
    for (const auto& kernels : kernels_) {
      for (int index = 0; index < std::ssize(kernels); ++index) {
        for (const NodeId output : kernels[index].outputs) writer_[output] = index;
      }
    }
  }

  Program run() {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      if (node(id).kind == Kind::kArgument) allocate(id, *program_.mutable_ops());
    }
    emit_region(0, *program_.mutable_ops());
    return std::move(program_);
  }

 private:
  // A buffer of the region being written, until it is freed.
  struct Lifetime {
    int last_user = 0;
    std::vector<std::string> async_users;
  };

  const Node& node(NodeId id) const { return graph_.nodes[id]; }

  // Instruction names repeat where a computation is inlined twice.
  std::string unique(std::string name) {
    const int earlier = name_counts_[name]++;
    return earlier == 0 ? name : fmt::format("{}#{}", name, earlier + 1);
  }

  void describe(const Instruction& instruction, Op& op) const {
    op.set_origin(std::string(instruction.name));
    const std::string_view jax_name = nested_value(instruction.attributes["metadata"], "op_name");
    if (!jax_name.empty()) op.set_label(fmt::format("{} ({})", jax_name, instruction.name));
    if (std::string source = module_.source_of(instruction); !source.empty()) op.set_source(std::move(source));
  }

  void allocate(NodeId id, Ops& ops) {
    if (node(id).hbm_bytes() == 0) return;
    Op& op = *ops.Add();
    op.set_name(buffer_names_[id] = unique(fmt::format("{}:out", node(id).instruction->name)));
    op.set_allocate(whole_bytes(node(id).hbm_bytes()));
    describe(*node(id).instruction, op);
  }

  // The kernel's ops without their names or order; more than one only if it holds several matmuls.
  std::vector<Op> actions(const Kernel& kernel) {
    const Node& root = node(kernel.root);
    std::vector<Op> ops(std::max<std::size_t>(1, kernel.matmuls.size()));
    const bool to_host = root.space == MemorySpace::kHost;
    const bool from_host = !root.inputs.empty() && node(root.inputs.front()).space == MemorySpace::kHost;
    if (root.kind == Kind::kLoop) {
      ops[0].mutable_repeat()->set_times(graph_.regions[root.detail].trips);
    } else if (root.kind == Kind::kBarrier) {
      ops[0].set_delay(0);
    } else if (root.kind == Kind::kCollective) {
      set_collective(root, ops[0]);
    } else if (root.kind == Kind::kOpaque && root.detail >= 0) {
      *ops[0].mutable_compute() = graph_.given_costs[root.detail];
    } else if (kernel.matmuls.empty() && (to_host || from_host)) {
      const std::int64_t bytes = whole_bytes(root.kind == Kind::kUpdate ? node(root.inputs[1]).bytes : root.bytes);
      to_host ? ops[0].set_to_host(bytes) : ops[0].set_from_host(bytes);
    } else if (kernel.matmuls.empty()) {
      ops[0].mutable_compute()->set_bytes(whole_bytes(kernel.other_bytes));
      if (kernel.vector_ops > 0) ops[0].mutable_compute()->set_vector_ops(kernel.vector_ops);
      if (root.instruction->opcode == "gather" || root.instruction->opcode == "scatter")
        ops[0].mutable_compute()->set_gathered(true);
      if (root.is_async) ops[0].mutable_compute()->set_background(true);
    } else {
      for (std::size_t i = 0; i < ops.size(); ++i) {
        const double share = 1 / static_cast<double>(ops.size());
        Matmul& matmul = *ops[i].mutable_matmul() = graph_.matmuls[node(kernel.matmuls[i]).detail];
        matmul.set_lhs_bytes(whole_bytes(kernel.lhs_bytes * share));
        matmul.set_rhs_bytes(whole_bytes(kernel.rhs_bytes * share));
        matmul.set_out_bytes(whole_bytes(kernel.other_bytes * share));
        if (kernel.vector_ops > 0) matmul.set_vector_ops(kernel.vector_ops * share);
      }
    }
    if (root.is_async && !ops.back().fence()) ops.back().set_async(true);
    return ops;
  }

  void set_collective(const Node& root, Op& op) {
    const Graph::Exchange& exchange = graph_.exchanges[root.detail];
    const int index = groups_.index_of(root);
    const Groups& groups = groups_.groups(index);
    Collective& collective = *op.mutable_collective();
    collective.set_kind(exchange.kind);
    collective.set_size(whole_bytes(exchange.size));
    if (exchange.kind == Collective::PERMUTE) {
      for (const auto& pair : groups.empty() ? Groups{{0, 0}} : groups)
        collective.add_pairs()->mutable_devices()->Add(pair.begin(), pair.end());
      // A resharding permute loads links unevenly. Run alone, it leaves all devices alike, and they still fold.
      if (!is_shift(groups) && !(graph_.is_compiled && root.is_async)) op.set_fence(true);
    } else if (!groups.empty()) {
      collective.set_group_set(fmt::format("groups{}", index));
      if (!written_sets_.insert(index).second) return;
      GroupSet& set = *program_.add_group_sets();
      set.set_name(collective.group_set());
      for (const auto& group : groups) set.add_groups()->mutable_devices()->Add(group.begin(), group.end());
    }
  }

  std::vector<int> needs_of(const Kernel& kernel, int region) const {
    std::set<int> needs;
    for (const NodeId input : kernel.inputs) {
      if (node(input).region == region && writer_[input] >= 0) needs.insert(writer_[input]);
    }
    return {needs.begin(), needs.end()};
  }

  Task task_of(const Kernel& kernel, int region) const {
    const Node& root = node(kernel.root);
    Task task{.needs = needs_of(kernel, region),
              .is_collective = root.kind == Kind::kCollective,
              .is_matmul = !kernel.matmuls.empty() || root.kind == Kind::kLoop};
    if (task.is_collective) {
      const Graph::Exchange& exchange = graph_.exchanges[root.detail];
      const FabricSpec& fabric = device_.chip().fabric();
      const double ring_rate = 2 * (fabric.has_ici_bandwidth() ? fabric.ici_bandwidth() : fabric.pcie_bandwidth());
      task.seconds = exchange.size / ring_rate * (exchange.kind == Collective::ALL_REDUCE ? 2 : 1);
      if (exchange.kind == Collective::ALL_GATHER) task.prefetched_bytes = exchange.size;
    } else if (root.kind != Kind::kBarrier) {
      double flops = root.kind == Kind::kOpaque && root.detail >= 0 ? graph_.given_costs[root.detail].flops() : 0;
      for (const NodeId id : kernel.matmuls) flops += graph_.matmuls[node(id).detail].flops();
      task.seconds = std::max(flops / device_.reference_peak(),
                              (kernel.lhs_bytes + kernel.rhs_bytes + kernel.other_bytes) / device_.hbm_bandwidth());
    }
    return task;
  }

  std::vector<int> order_of(int region) const {
    std::vector<int> order(kernels_[region].size());
    std::iota(order.begin(), order.end(), 0);
    if (graph_.is_compiled) return order;
    std::vector<Task> tasks;
    for (const Kernel& kernel : kernels_[region]) tasks.push_back(task_of(kernel, region));
    return hide_latency(tasks, kPrefetchShare * static_cast<double>(device_.hbm_capacity()));
  }

  // The region's own buffers that a kernel reads or writes.
  std::set<NodeId> buffers_of(const Kernel& kernel, int region) const {
    std::set<NodeId> buffers;
    for (const auto* ids : {&kernel.inputs, &kernel.outputs}) {
      for (const NodeId id : *ids) {
        const Node& owner = node(home_[id]);
        if (owner.region == region && owner.kind != Kind::kArgument && owner.hbm_bytes() > 0) buffers.insert(home_[id]);
      }
    }
    return buffers;
  }

  void emit_region(int region, Ops& ops) {
    const std::vector<Kernel>& kernels = kernels_[region];
    const std::vector<int> order = order_of(region);
    std::map<NodeId, Lifetime> lifetimes;
    for (const int index : order) {
      for (const NodeId buffer : buffers_of(kernels[index], region)) lifetimes[buffer].last_user = index;
    }
    if (region == 0) {
      for (const NodeId result : graph_.regions[0].results) lifetimes[home_[result]].last_user = -1;
    }

    std::map<int, std::string> async_names;     // Of kernels.
    std::map<int, std::string> last_on_groups;  // Collectives on the same groups queue behind each other.
    for (const int index : order) {
      const Kernel& kernel = kernels[index];
      const std::set<NodeId> buffers = buffers_of(kernel, region);
      for (const NodeId buffer : buffers) {
        if (!buffer_names_.contains(buffer)) allocate(buffer, ops);
      }
      std::vector<std::string> after;
      for (const int need : needs_of(kernel, region)) {
        if (async_names.contains(need)) after.push_back(async_names[need]);
      }
      const Node& root = node(kernel.root);
      const bool is_collective = root.kind == Kind::kCollective;
      if (is_collective && last_on_groups.contains(groups_.index_of(root)))
        after.push_back(last_on_groups[groups_.index_of(root)]);

      const Op& op = emit_kernel(kernel, after, ops);
      if (op.async()) async_names[index] = op.name();
      if (is_collective) last_on_groups[groups_.index_of(root)] = op.name();
      for (const NodeId buffer : buffers) {
        Lifetime& lifetime = lifetimes[buffer];
        if (op.async()) lifetime.async_users.push_back(op.name());
        if (lifetime.last_user == index) emit_free(buffer, lifetime, ops);
      }
    }
    if (region == 0 || async_names.empty()) return;
    Op& end = *ops.Add();
    end.set_label("end of trip");
    end.set_delay(0);
    for (const auto& [index, name] : async_names) end.add_after(name);
  }

  const Op& emit_kernel(const Kernel& kernel, const std::vector<std::string>& after, Ops& ops) {
    const Node& chief = node(kernel.matmuls.empty() ? kernel.root : kernel.matmuls.front());
    const Instruction& instruction =
        chief.fusion_instruction != nullptr ? *chief.fusion_instruction : *chief.instruction;
    Op* op = nullptr;
    for (Op& action : actions(kernel)) {
      op = ops.Add();
      *op = std::move(action);
      op->set_name(unique(std::string(instruction.name)));
      describe(instruction, *op);
      for (const std::string& name : after) op->add_after(name);
    }
    if (op->has_repeat()) emit_region(node(kernel.root).detail, *op->mutable_repeat()->mutable_ops());
    return *op;
  }

  void emit_free(NodeId buffer, const Lifetime& lifetime, Ops& ops) {
    Op& op = *ops.Add();
    op.set_free(buffer_names_[buffer]);
    if (!lifetime.async_users.empty()) op.set_async(true);
    for (const std::string& name : lifetime.async_users) op.add_after(name);
  }

  const Module& module_;
  const Graph& graph_;
  const GroupTable& groups_;
  const DeviceModel& device_;
  std::vector<std::vector<Kernel>> kernels_;
  std::vector<NodeId> home_;
  std::vector<int> writer_;  // Each value's kernel, within its region.
  std::unordered_map<NodeId, std::string> buffer_names_;
  std::unordered_map<std::string, int> name_counts_;
  std::set<int> written_sets_;
  Program program_;
};

}  // namespace

Program emit_program(const Module& module, const Graph& graph, const GroupTable& groups, const DeviceModel& device) {
  return Emitter(module, graph, groups, device).run();
}

}  // namespace podsim::hlo
