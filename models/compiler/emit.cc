#include "models/compiler/emit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <unordered_map>

#include "engine/base/text.h"
#include "models/compiler/actions.h"
#include "models/compiler/passes/buffers.h"
#include "models/program/ops.h"

namespace podsim::compiler {
namespace {

// Transfers with the same key queue behind each other: those over the same groups, or to the same peer or host.
std::string queue_of(const Op& op) {
  if (op.has_send()) return "send " + op.send().SerializePartialAsString();
  if (op.has_recv()) return "receive " + op.recv().SerializePartialAsString();
  if (!op.has_collective()) return op.has_to_host() ? "to host" : "from host";
  Collective groups = op.collective();
  groups.clear_kind();
  groups.clear_size();
  return "groups " + groups.SerializePartialAsString();
}

void describe(const Description& description, Op& op) {
  if (!description.origin.empty()) op.set_origin(description.origin);
  if (!description.label.empty()) op.set_label(description.label);
  if (!description.source.empty()) op.set_source(description.source);
}

void add_wait(const std::string& label, const std::vector<std::string>& names, Ops& ops) {
  if (names.empty()) return;
  Op& op = *ops.Add();
  op.set_label(label);
  op.set_delay(0);
  for (const std::string& name : names) op.add_after(name);
}

// The node's shape for a label, as in ": bf16[8,128]".
std::string text_of(const Node& node) {
  const Shape& shape = node.shape;
  if (shape.type.empty()) return "";
  std::vector<std::int64_t> sides(shape.dimensions.size());
  std::ranges::transform(shape.dimensions, sides.begin(), whole_bytes);
  return fmt::format(": {}{}[{}]", node.footprint > 1 ? fmt::format("{:g} x ", node.footprint) : "",
                     lower_case(shape.type), fmt::join(sides, ","));
}

// Marks the loops over layers. They have most of their kernels in their own body, unlike a loop over microbatches.
IdVector<RegionId, char> find_layers(const Graph& graph) {
  IdVector<RegionId, int> lead(graph.regions.size());  // A region's kernels, less those of its inner loops.
  for (const Node& node : graph.nodes) {
    if (!node.action || node.kind == Kind::kCollective) continue;
    ++lead[node.region];
    for (auto outer = graph.regions[node.region].parent; outer; outer = graph.regions[*outer].parent) --lead[*outer];
  }
  IdVector<RegionId, char> is_layer(lead.size());
  for (RegionId region(1); region < lead.end_id(); ++region) is_layer[region] = lead[region] > 0 && !graph.is_compiled;
  return is_layer;
}

class Emitter {
 public:
  Emitter(const Graph& graph, IdVector<RegionId, Schedule> schedules)
      : graph_(graph), schedules_(std::move(schedules)), home_(assign_storage(graph)), is_layer_(find_layers(graph)) {}

  Program run() {
    Program program;
    for (NodeId id; id < graph_.nodes.end_id(); ++id) {
      if (graph_.nodes[id].kind == Kind::kArgument && graph_.nodes[id].buffer_bytes() > 0)
        allocate(id, *program.mutable_ops());
    }
    hold_host_buffers(*program.mutable_ops());
    link(schedules_[kEntry], false);
    emit_region(kEntry, *program.mutable_ops());
    return program;
  }

 private:
  // Names repeat where a computation is inlined twice.
  std::string unique(std::string name) {
    const int earlier = name_counts_[name]++;
    return earlier == 0 ? name : fmt::format("{}#{}", name, earlier + 1);
  }

  // Returns the name by which the buffer is freed.
  const std::string& allocate(NodeId id, Ops& ops) {
    const Node& node = graph_.nodes[id];
    Op& op = *ops.Add();
    op.set_name(unique(node.description->name + ":out"));
    op.set_allocate(whole_bytes(node.buffer_bytes()));
    if (node.holds != Op::OTHER) op.set_holds(node.holds);
    if (node.kind != Kind::kArgument) op.set_certainty(is_layer_[node.region] ? Op::WORKING : Op::TEMPORARY);
    const Description& description = *node.description;
    op.set_label((description.label.empty() ? description.name : description.label) + text_of(node));
    if (!description.source.empty()) op.set_source(description.source);
    return op.name();
  }

  // The host's buffers are pinned for the whole step.
  void hold_host_buffers(Ops& ops) const {
    double bytes = 0;
    for (NodeId id; id < graph_.nodes.end_id(); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.space == MemorySpace::kHost && home_[id] == id) bytes += node.bytes() * node.footprint;
    }
    if (bytes == 0) return;
    Op& op = *ops.Add();
    op.set_label("host buffers");
    op.set_allocate(whole_bytes(bytes));
    op.set_on_host(true);
  }

  // Names a region's ops, and tells each which asynchronous ops to wait for.
  void link(Schedule& schedule, bool repeats) {
    for (const TaskId id : schedule.order) {
      Task& task = schedule.tasks[id];
      for (Op& op : task.ops) {
        op.set_name(unique(task.description->name));
        describe(*task.description, op);
        if (task.is_again) op.set_label((op.has_label() ? op.label() : op.name()) + ops::kRematerialised);
      }
    }
    std::vector<bool> is_issued(schedule.tasks.size());
    std::map<std::string, Op*> first_in_queue;
    std::map<std::string, std::string> last_in_queue;
    for (const TaskId id : schedule.order) {
      Task& task = schedule.tasks[id];
      Op& op = task.ops.front();
      for (const TaskId need : task.needs) {
        // Once a pipelined load has been issued, its name refers to the next trip's load.
        const bool is_of_next_trip = schedule.tasks[need].is_trailing && is_issued[need];
        if (schedule.tasks[need].is_async() && !is_of_next_trip) op.add_after(schedule.tasks[need].ops.back().name());
      }
      is_issued[id] = true;
      if (!task.is_transfer()) continue;
      const std::string queue = queue_of(op);
      std::string& previous = last_in_queue[queue];
      if (!previous.empty()) op.add_after(previous);
      previous = op.name();
      first_in_queue.try_emplace(queue, &op);
      if (op.has_from_host() && !graph_.is_compiled && !last_offload_.empty()) op.add_after(last_offload_);
      if (op.has_to_host() && op.async()) last_offload_ = op.name();
    }
    if (!repeats || !schedule.prologue.empty()) return;
    for (const auto& [queue, first] : first_in_queue) first->add_after(last_in_queue[queue]);
  }

  void emit_region(RegionId region, Ops& ops) {
    Schedule& schedule = schedules_[region];
    const std::size_t end = schedule.order.size();
    const std::vector<Lifetime> lifetimes = find_lifetimes(graph_, home_, region, schedule);
    std::vector<std::vector<const Lifetime*>> born(end);
    std::vector<std::vector<std::string>> dying(end + 1);
    for (const Lifetime& lifetime : lifetimes) born[lifetime.first].push_back(&lifetime);
    std::vector<std::string> unfinished;
    for (std::size_t place = 0; place < end; ++place) {
      Task& task = schedule.tasks[schedule.order[place]];
      const std::string name = task.ops.back().name();
      if (task.is_async() && !task.is_trailing) unfinished.push_back(name);
      // The trip before must have finished with the buffer.
      if (task.is_trailing && task.ops.back().has_to_host() && graph_.regions[region].trips > 1)
        add_wait("wait for " + name, {name}, ops);
      for (const Lifetime* lifetime : born[place]) dying[lifetime->last].push_back(allocate(lifetime->buffer, ops));
      emit_task(task, ops);
      task = {};  // Or an unrolled module's ops would be in memory twice.
      if (place + 1 == end && region != kEntry) add_wait("end of trip", unfinished, ops);
      for (std::string& buffer : dying[place]) ops.Add()->set_free(std::move(buffer));
    }
    if (region == kEntry) return;
    for (std::string& buffer : dying[end]) ops.Add()->set_free(std::move(buffer));
  }

  void emit_task(Task& task, Ops& ops) {
    if (task.wait) *ops.Add() = std::move(*task.wait);
    if (task.root->body) return emit_loop(std::move(task.ops.back()), *task.root->body, ops);
    for (Op& op : task.ops) *ops.Add() = std::move(op);
  }

  void emit_loop(Op loop, RegionId body, Ops& ops) {
    Schedule& schedule = schedules_[body];
    const std::int64_t trips = loop.repeat().times();
    link(schedule, trips > 1);
    if (!schedule.prologue.empty()) add_wait(loop.name(), {loop.after().begin(), loop.after().end()}, ops);
    std::vector<std::string> ahead;
    for (const TaskId id : schedule.prologue) {
      Op& op = *ops.Add() = schedule.tasks[id].ops.back();
      keep_waits_for_earlier_ops(op, schedule, id);
      ahead.push_back(op.name());
    }
    Ops& trip = *loop.mutable_repeat()->mutable_ops();
    emit_region(body, trip);
    if (!ahead.empty()) {
      Op& most = *ops.Add() = loop;
      most.clear_name();
      most.mutable_repeat()->set_times(trips - 1);
      loop.mutable_repeat()->set_times(1);
      const auto ran_ahead = [&](const Op& op) { return std::ranges::count(ahead, op.name()) > 0; };
      trip.erase(std::remove_if(trip.begin(), trip.end(), ran_ahead), trip.end());
    }
    *ops.Add() = std::move(loop);
  }

  // Before a loop, an op cannot wait for those of its body.
  void keep_waits_for_earlier_ops(Op& op, const Schedule& schedule, TaskId id) const {
    op.clear_after();
    if (op.has_from_host() && !last_offload_.empty()) op.add_after(last_offload_);
    const auto place = std::ranges::find(schedule.prologue, id);
    for (auto earlier = schedule.prologue.begin(); earlier != place && op.async(); ++earlier) {
      const Op& other = schedule.tasks[*earlier].ops.back();
      if (other.action_case() == op.action_case()) op.add_after(other.name());
    }
  }

  const Graph& graph_;
  IdVector<RegionId, Schedule> schedules_;
  IdVector<NodeId, NodeId> home_;
  IdVector<RegionId, char> is_layer_;

  std::unordered_map<std::string, int> name_counts_;
  std::string last_offload_;
};

}  // namespace

Program emit(const Graph& graph, IdVector<RegionId, Schedule> schedules) {
  return Emitter(graph, std::move(schedules)).run();
}

}  // namespace podsim::compiler
