// A first order that holds little memory, which hide_latency then starts from. Tasks keep their written order, with
// two exceptions. What only loads or fills an array waits until the array is needed. And the last readers of an array
// run at once, if they free more than they allocate: a weight's gradient, which JAX writes after the whole backward
// pass, or the logits' last reader. The tasks are numbered anew. XLA: hlo_memory_scheduler.cc.

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

constexpr double kLargeBytes = 1 << 20;

// Limits on the tasks that move together. Small ones make indices and masks, of which a kernel may need many.
constexpr std::size_t kMostLarge = 8;
constexpr std::size_t kMostSmall = 256;

class MemoryScheduler {
 public:
  MemoryScheduler(const Graph& graph, RegionId region, const IdVector<TaskId, Task>& tasks)
      : graph_(graph), tasks_(tasks), is_placed_(tasks.size()) {
    for (TaskId id; id < tasks.end_id(); ++id) {
      for (const NodeId input : tasks[id].kernel->inputs) arrays_[input].readers.push_back(id);
      for (const NodeId output : tasks[id].kernel->outputs) {
        const Node& node = graph.nodes[output];
        if (const auto old = node.written_into()) arrays_[*old].is_kept = true;
        arrays_[output].bytes = node.buffer_bytes();
      }
    }
    for (const NodeId result : graph.regions[region].results) arrays_[result].is_kept = true;
    for (auto& [id, array] : arrays_) array.unread = array.readers.size();
  }

  std::vector<TaskId> order() {
    const std::vector<bool> waits = find_loads();
    for (TaskId id; id < tasks_.end_id(); ++id) {
      if (!waits[id]) place(id);
      while (!touched_.empty()) finish_reading(arrays_[touched_.extract(touched_.begin()).value()]);
    }
    return std::move(order_);
  }

 private:
  struct Array {
    std::vector<TaskId> readers;
    std::size_t unread = 0;
    double bytes = 0;  // 0 unless a task of this region writes it.
    bool is_kept = false;
  };

  struct Moved {
    std::set<TaskId> tasks;
    std::size_t large = 0;
  };

  bool is_large(const Kernel& kernel) const {
    const auto is_large_array = [&](NodeId id) { return graph_.nodes[id].bytes() >= kLargeBytes; };
    return std::ranges::any_of(kernel.inputs, is_large_array) || std::ranges::any_of(kernel.outputs, is_large_array);
  }

  // Short chains of casts, copies and gathers that start from what the region is given.
  std::vector<bool> find_loads() {
    std::vector<bool> is_load(tasks_.size());
    IdVector<TaskId, std::size_t> depths(tasks_.size());
    for (TaskId id; id < tasks_.end_id(); ++id) {
      const Task& task = tasks_[id];
      const Kind kind = task.root->kind;
      const bool moves = kind == Kind::kLight || kind == Kind::kSlice || kind == Kind::kCopy || task.is_prefetch();
      depths[id] = moves && task.kernel->matmuls.empty() && task.kernel->writes.hbm > 0 ? 1 : kMostLarge;
      for (const TaskId need : task.needs) depths[id] = std::max(depths[id], depths[need] + 1);
      is_load[id] = depths[id] < kMostLarge && arrays_[task.kernel->root].unread > 0;
    }
    return is_load;
  }

  void place(TaskId id) {
    if (is_placed_[id]) return;
    is_placed_[id] = true;
    for (const TaskId need : tasks_[id].needs) place(need);
    order_.push_back(id);
    const Kernel& kernel = *tasks_[id].kernel;
    for (const NodeId input : kernel.inputs) --arrays_[input].unread;
    touched_.insert(kernel.inputs.begin(), kernel.inputs.end());
    touched_.insert(kernel.outputs.begin(), kernel.outputs.end());
  }

  // Messages and fences keep their order, as do large loops. Nothing large overwrites what another task has yet to
  // read.
  bool may_move(const Task& task) {
    const Op& op = task.ops.back();
    if (task.root->kind == Kind::kBarrier || op.has_send() || op.has_recv() || op.fence()) return false;
    if (!is_large(*task.kernel)) return true;
    return !task.root->body && std::ranges::none_of(task.kernel->outputs, [&](NodeId output) {
      const auto old = graph_.nodes[output].written_into();
      return old && arrays_[*old].unread > 1;
    });
  }

  bool add_with_needs(TaskId id, Moved& moved) {
    if (is_placed_[id] || !moved.tasks.insert(id).second) return true;
    moved.large += is_large(*tasks_[id].kernel) ? 1 : 0;
    return moved.large <= kMostLarge && moved.tasks.size() <= kMostSmall && may_move(tasks_[id]) &&
           std::ranges::all_of(tasks_[id].needs, [&](TaskId need) { return add_with_needs(need, moved); });
  }

  double bytes_freed_by(const std::set<TaskId>& moved) {
    double freed = 0;
    std::map<NodeId, std::size_t> reads;
    for (const TaskId id : moved) {
      for (const NodeId input : tasks_[id].kernel->inputs) ++reads[input];
      for (const NodeId output : tasks_[id].kernel->outputs)
        freed -= graph_.nodes[output].written_into() ? 0 : arrays_[output].bytes;
    }
    for (const auto& [id, count] : reads) {
      if (const Array& array = arrays_[id]; count == array.unread && !array.is_kept) freed += array.bytes;
    }
    return freed;
  }

  void finish_reading(const Array& array) {
    if (array.bytes < kLargeBytes || array.unread == 0 || array.unread > kMostLarge) return;
    Moved moved;
    if (!std::ranges::all_of(array.readers, [&](TaskId id) { return add_with_needs(id, moved); })) return;
    if (bytes_freed_by(moved.tasks) < kLargeBytes) return;
    for (const TaskId id : moved.tasks) place(id);
  }

  const Graph& graph_;
  const IdVector<TaskId, Task>& tasks_;
  std::unordered_map<int, Array> arrays_;  // By node.
  std::vector<bool> is_placed_;
  std::set<NodeId> touched_;
  std::vector<TaskId> order_;
};

}  // namespace

void schedule_for_memory(const Graph& graph, RegionId region, Schedule& schedule) {
  schedule.order = MemoryScheduler(graph, region, schedule.tasks).order();
  schedule.renumber();
}

}  // namespace podsim::compiler
