#include "models/compiler/compile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "models/compiler/actions.h"
#include "models/compiler/buffers.h"
#include "models/compiler/fusion.h"
#include "models/compiler/schedule.h"

namespace podsim::compiler {
namespace {

using Ops = google::protobuf::RepeatedPtrField<Op>;

// The share of HBM that gathered weights may take before they are needed.
constexpr double kPrefetchShare = 1.0 / 32;

// Collectives with the same key run over the same groups.
std::string groups_key(Collective collective) {
  collective.clear_kind();
  collective.clear_size();
  return collective.SerializePartialAsString();
}

class Emitter {
 public:
  Emitter(const Graph& graph, const DeviceModel& device)
      : graph_(graph),
        device_(device),
        kernels_(form_kernels(graph)),
        home_(assign_storage(graph)),
        writer_(graph.nodes.size()) {
    for (const auto& kernels : kernels_) {
      for (int index = 0; index < std::ssize(kernels); ++index) {
        for (const NodeId output : kernels[index].outputs) writer_[output] = index;
      }
    }
  }

  Program run() {
    for (NodeId id; id < graph_.nodes.end_id(); ++id) {
      if (node(id).kind == Kind::kArgument) allocate(id, *program_.mutable_ops());
    }
    emit_region(kEntry, *program_.mutable_ops());
    return std::move(program_);
  }

 private:
  // A buffer of the region being written, until it is freed.
  struct Lifetime {
    std::optional<int> last_user;  // None for a result.
    std::vector<std::string> async_users;
  };

  const Node& node(NodeId id) const { return graph_.nodes[id]; }

  // Instruction names repeat where a computation is inlined twice.
  std::string unique(std::string name) {
    const int earlier = name_counts_[name]++;
    return earlier == 0 ? name : fmt::format("{}#{}", name, earlier + 1);
  }

  static void describe(const Description& description, Op& op) {
    if (!description.origin.empty()) op.set_origin(description.origin);
    if (!description.label.empty()) op.set_label(description.label);
    if (!description.source.empty()) op.set_source(description.source);
  }

  void allocate(NodeId id, Ops& ops) {
    if (node(id).hbm_bytes() == 0) return;
    Op& op = *ops.Add();
    op.set_name(buffer_names_[id] = unique(fmt::format("{}:out", node(id).description->name)));
    op.set_allocate(whole_bytes(node(id).hbm_bytes()));
    describe(*node(id).description, op);
  }

  std::vector<int> needs_of(const Kernel& kernel, RegionId region) const {
    std::set<int> needs;
    for (const NodeId input : kernel.inputs) {
      if (node(input).region == region && writer_[input]) needs.insert(*writer_[input]);
    }
    return {needs.begin(), needs.end()};
  }

  Task task_of(const Kernel& kernel, RegionId region) const {
    const Node& root = node(kernel.root);
    Task task{.needs = needs_of(kernel, region),
              .is_collective = root.kind == Kind::kCollective,
              .is_matmul = !kernel.matmuls.empty() || root.kind == Kind::kLoop};
    if (task.is_collective) {
      const Collective& collective = root.action->collective();
      const auto size = static_cast<double>(collective.size());
      const FabricSpec& fabric = device_.chip().fabric();
      const double ring_rate = 2 * (fabric.has_ici_bandwidth() ? fabric.ici_bandwidth() : fabric.pcie_bandwidth());
      task.seconds = size / ring_rate * (collective.kind() == Collective::ALL_REDUCE ? 2 : 1);
      if (collective.kind() == Collective::ALL_GATHER) task.prefetched_bytes = size;
    } else if (root.kind != Kind::kBarrier) {
      double flops = root.kind == Kind::kOpaque && root.action ? root.action->compute().flops() : 0;
      for (const NodeId id : kernel.matmuls) flops += node(id).action->matmul().flops();
      task.seconds = std::max(flops / device_.reference_peak(),
                              (kernel.lhs_bytes + kernel.rhs_bytes + kernel.other_bytes) / device_.hbm_bandwidth());
    }
    return task;
  }

  std::vector<int> order_of(RegionId region) const {
    std::vector<int> order(kernels_[region].size());
    std::iota(order.begin(), order.end(), 0);
    if (graph_.is_compiled) return order;
    std::vector<Task> tasks;
    for (const Kernel& kernel : kernels_[region]) tasks.push_back(task_of(kernel, region));
    return hide_latency(tasks, kPrefetchShare * static_cast<double>(device_.hbm_capacity()));
  }

  // The region's own buffers that a kernel reads or writes.
  std::set<NodeId> buffers_of(const Kernel& kernel, RegionId region) const {
    std::set<NodeId> buffers;
    for (const auto* ids : {&kernel.inputs, &kernel.outputs}) {
      for (const NodeId id : *ids) {
        const Node& owner = node(home_[id]);
        if (owner.region == region && owner.kind != Kind::kArgument && owner.hbm_bytes() > 0) buffers.insert(home_[id]);
      }
    }
    return buffers;
  }

  void emit_region(RegionId region, Ops& ops) {
    const std::vector<Kernel>& kernels = kernels_[region];
    const std::vector<int> order = order_of(region);
    std::map<NodeId, Lifetime> lifetimes;
    for (const int index : order) {
      for (const NodeId buffer : buffers_of(kernels[index], region)) lifetimes[buffer].last_user = index;
    }
    if (region == kEntry) {
      for (const NodeId result : graph_.regions[region].results) lifetimes[home_[result]].last_user.reset();
    }

    std::map<int, std::string> async_names;             // Of kernels.
    std::map<std::string, std::string> last_on_groups;  // Collectives on the same groups queue behind each other.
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
      std::string* previous =
          root.kind == Kind::kCollective ? &last_on_groups[groups_key(root.action->collective())] : nullptr;
      if (previous != nullptr && !previous->empty()) after.push_back(*previous);

      const Op& op = emit_kernel(kernel, after, ops);
      if (op.async()) async_names[index] = op.name();
      if (previous != nullptr) *previous = op.name();
      for (const NodeId buffer : buffers) {
        Lifetime& lifetime = lifetimes[buffer];
        if (op.async()) lifetime.async_users.push_back(op.name());
        if (lifetime.last_user == index) emit_free(buffer, lifetime, ops);
      }
    }
    if (region == kEntry || async_names.empty()) return;
    Op& end = *ops.Add();
    end.set_label("end of trip");
    end.set_delay(0);
    for (const auto& [index, name] : async_names) end.add_after(name);
  }

  const Op& emit_kernel(const Kernel& kernel, const std::vector<std::string>& after, Ops& ops) {
    const Node& chief = node(kernel.matmuls.empty() ? kernel.root : kernel.matmuls.front());
    const Description& description = chief.fusion ? *chief.fusion : *chief.description;
    Op* op = nullptr;
    for (Op& action : actions(graph_, kernel)) {
      op = ops.Add();
      *op = std::move(action);
      op->set_name(unique(description.name));
      describe(description, *op);
      for (const std::string& name : after) op->add_after(name);
    }
    if (const auto body = node(kernel.root).body) emit_region(*body, *op->mutable_repeat()->mutable_ops());
    return *op;
  }

  void emit_free(NodeId buffer, const Lifetime& lifetime, Ops& ops) {
    Op& op = *ops.Add();
    op.set_free(buffer_names_[buffer]);
    if (!lifetime.async_users.empty()) op.set_async(true);
    for (const std::string& name : lifetime.async_users) op.add_after(name);
  }

  const Graph& graph_;
  const DeviceModel& device_;
  IdVector<RegionId, std::vector<Kernel>> kernels_;
  IdVector<NodeId, NodeId> home_;
  IdVector<NodeId, std::optional<int>> writer_;  // Each value's kernel, within its region.
  std::map<NodeId, std::string> buffer_names_;
  std::unordered_map<std::string, int> name_counts_;
  Program program_;
};

}  // namespace

Program compile(const Graph& graph, const DeviceModel& device) { return Emitter(graph, device).run(); }

}  // namespace podsim::compiler
