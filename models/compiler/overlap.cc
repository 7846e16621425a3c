#include "models/compiler/overlap.h"

#include <algorithm>
#include <cmath>

#include "engine/base/notices.h"
#include "models/compiler/actions.h"
#include "models/kernels/kernel_cost.h"

namespace podsim::compiler {
namespace {

bool needs(const Task& task, TaskId other) {
  return std::find(task.needs.begin(), task.needs.end(), other) != task.needs.end();
}

// A whole matmul of activations with weights.
bool is_projection(const Task& task) {
  const Op& op = task.ops.back();
  return task.ops.size() == 1 && op.has_matmul() && op.matmul().batch() == 1 && !task.is_async() &&
         task.kernel->rhs.is_weights != task.kernel->lhs.is_weights;
}

// `count` of the `shards` equal parts into which a projection's rows of activations are cut.
Task shards_of(Task task, int count, int shards) {
  const double share = static_cast<double>(count) / shards;
  const auto scaled = [](std::int64_t bytes, double by) { return whole_bytes(static_cast<double>(bytes) * by); };
  const bool on_right = task.kernel->rhs.is_weights;
  Matmul& matmul = *task.ops.back().mutable_matmul();
  const double flops =
      2 * static_cast<double>(matmul.m()) * static_cast<double>(matmul.k()) * static_cast<double>(matmul.n());
  matmul.set_flops((matmul.has_flops() ? matmul.flops() : flops) * share);
  on_right ? matmul.set_m((matmul.m() + shards - 1) / shards) : matmul.set_n((matmul.n() + shards - 1) / shards);
  matmul.set_batch(count);
  matmul.set_lhs_bytes(scaled(matmul.lhs_bytes(), on_right ? share : count));
  matmul.set_rhs_bytes(scaled(matmul.rhs_bytes(), on_right ? count : share));
  matmul.set_out_bytes(scaled(matmul.out_bytes(), share));
  matmul.set_vector_ops(matmul.vector_ops() * share);
  if (matmul.has_fused()) {
    Matmul::Fused& fused = *matmul.mutable_fused();
    fused.set_other_bytes(scaled(fused.other_bytes(), share));
    fused.set_lhs_vector_ops(fused.lhs_vector_ops() * share);
    fused.set_rhs_vector_ops(fused.rhs_vector_ops() * share);
    fused.set_transcendentals(fused.transcendentals() * share);
  }
  return task;
}

// The last of a collective matmul's two tasks keeps the matmul's id, so that its readers wait for all of it.
class CollectiveMatmuls {
 public:
  explicit CollectiveMatmuls(Schedule& schedule) : tasks_(schedule.tasks), order_(schedule.order) {}

  void run() {
    for (const TaskId id : std::vector(order_)) {
      const Task& task = tasks_[id];
      if (!task.is_async() || task.root->holds != Op::ACTIVATIONS || task.root->group_size < 2) continue;
      if (task.is(Collective::ALL_GATHER)) {
        follow_gather(id, task.root->group_size);
      } else if (task.is(Collective::REDUCE_SCATTER)) {
        lead_scatter(id, task.root->group_size);
      }
    }
  }

 private:
  auto place_of(TaskId id) { return std::find(order_.begin(), order_.end(), id); }

  bool is_whole(TaskId id) const { return std::find(cut_.begin(), cut_.end(), id) == cut_.end(); }

  TaskId cut(TaskId matmul, int first, int shards) {
    const TaskId head = tasks_.add(shards_of(tasks_[matmul], first, shards));
    tasks_[matmul] = shards_of(std::move(tasks_[matmul]), shards - first, shards);
    cut_.insert(cut_.end(), {head, matmul});
    return head;
  }

  void follow_gather(TaskId gather, int shards) {
    const auto reader =
        std::find_if(place_of(gather), order_.end(), [&](TaskId id) { return needs(tasks_[id], gather); });
    if (reader == order_.end() || !is_projection(tasks_[*reader]) || !is_whole(*reader)) return;
    const TaskId head = cut(*reader, shards - 1, shards);
    std::erase(tasks_[head].needs, gather);
    order_.insert(reader, head);
  }

  void lead_scatter(TaskId scatter, int shards) {
    if (tasks_[scatter].needs.size() != 1) return;
    const TaskId matmul = tasks_[scatter].needs.front();
    if (!is_projection(tasks_[matmul]) || !is_whole(matmul)) return;
    const TaskId head = cut(matmul, 1, shards);
    tasks_[scatter].needs = {head};
    order_.erase(place_of(scatter));
    order_.insert(place_of(matmul), {head, scatter});
  }

  IdVector<TaskId, Task>& tasks_;
  std::vector<TaskId>& order_;
  std::vector<TaskId> cut_;
};

// A copy from the host of what the loop has before a trip begins. Scalars, such as the trip's number, are known ahead.
bool is_reload(const Graph& graph, const Task& task) {
  const auto is_made_in_loop = [&](NodeId input) {
    return graph.nodes[input].region == task.root->region && graph.nodes[input].count > 1;
  };
  return task.is_async() && task.ops.back().has_from_host() &&
         std::none_of(task.kernel->inputs.begin(), task.kernel->inputs.end(), is_made_in_loop);
}

double hbm_bytes_of(const Op& op, const DeviceModel& device) {
  Notices unheard;
  return kernel_cost(op, device, unheard).value_or(OpCost()).hbm_bytes;
}

// This and the next tell kernels that an operand is on the chip, while there is room, and return the bytes to load.
double preload_weights(Schedule& schedule, const DeviceModel& device) {
  double loaded = 0;
  for (const TaskId id : schedule.order) {
    Task& task = schedule.tasks[id];
    if (!is_projection(task) || !task.kernel->rhs.is_weights) continue;
    Matmul& matmul = *task.ops.back().mutable_matmul();
    const auto bytes = static_cast<double>(matmul.rhs_bytes());
    const bool waits_for_weights = matmul.flops() / device.reference_peak() < bytes / device.hbm_bandwidth();
    const bool is_gathered = std::any_of(task.needs.begin(), task.needs.end(),
                                         [&](TaskId need) { return schedule.tasks[need].root->holds == Op::WEIGHTS; });
    if (!waits_for_weights || is_gathered || loaded + bytes > device.on_chip_memory()) continue;
    matmul.mutable_fused()->set_rhs_on_chip(true);
    loaded += bytes;
  }
  return loaded;
}

double preload_cache(Schedule& schedule, const DeviceModel& device, double room) {
  double loaded = 0;
  for (Task& task : schedule.tasks) {
    if (!task.ops.back().attention().paged()) continue;
    Op served = task.ops.back();
    served.mutable_attention()->set_cache_on_chip(true);
    const double bytes = hbm_bytes_of(task.ops.back(), device) - hbm_bytes_of(served, device);
    if (loaded + bytes > room) continue;
    task.ops.back() = std::move(served);
    loaded += bytes;
  }
  return loaded;
}

}  // namespace

void form_collective_matmuls(Schedule& schedule) { CollectiveMatmuls(schedule).run(); }

void pipeline_reloads(const Graph& graph, Schedule& schedule) {
  std::vector<TaskId>& order = schedule.order;
  for (const TaskId reload : std::vector(order)) {
    if (!is_reload(graph, schedule.tasks[reload])) continue;
    // It moves to just after the first op that waits for this trip's copy.
    const auto place = std::find(order.begin(), order.end(), reload);
    const auto reader = std::find_if(place, order.end(), [&](TaskId id) { return needs(schedule.tasks[id], reload); });
    if (reader == order.end() || schedule.tasks[*reader].is_async()) continue;
    std::rotate(place, place + 1, reader + 1);
    schedule.prologue.push_back(reload);
    schedule.tasks[reload].is_trailing = true;
  }
}

void preload(Schedule& schedule, const DeviceModel& device, bool takes_cache) {
  static const Description kDescription{.name = "preload", .label = "preload"};
  static const Kernel kKernel;
  static const Node kNode;
  const auto is_exposed = [](const Task& task) { return task.is(Collective::ALL_REDUCE); };
  if (std::none_of(schedule.tasks.begin(), schedule.tasks.end(), is_exposed)) return;
  double loaded = preload_weights(schedule, device);
  if (takes_cache) loaded += preload_cache(schedule, device, device.on_chip_memory() - loaded);
  if (loaded == 0) return;
  Op copy;
  copy.set_async(true);
  copy.mutable_compute()->set_bytes(whole_bytes(loaded));
  copy.mutable_compute()->set_background(true);

  // The copy would only slow the op that reads most from HBM, so it runs from that op's end to its next trip's start.
  const auto reads = [&](TaskId id) { return hbm_bytes_of(schedule.tasks[id].ops.back(), device); };
  const auto heaviest = std::ranges::max_element(schedule.order, {}, reads);
  const TaskId load = schedule.tasks.add(
      {.kernel = &kKernel, .root = &kNode, .description = &kDescription, .ops = {copy}, .is_trailing = true});
  schedule.tasks[*heaviest].needs.push_back(load);
  schedule.order.insert(heaviest + 1, load);
}

void add_late_waits(Schedule& schedule, double share) {
  const std::vector<TaskId>& order = schedule.order;
  std::vector first_reader(schedule.tasks.size(), order.end());
  for (auto place = order.begin(); place != order.end(); ++place) {
    for (const TaskId need : schedule.tasks[*place].needs) first_reader[need] = std::min(first_reader[need], place);
  }
  for (auto place = order.begin(); place != order.end(); ++place) {
    const Task& transfer = schedule.tasks[*place];
    const Op& op = transfer.ops.back();
    const bool is_estimated =
        op.has_collective() ? !transfer.root->crosses_slices : op.has_to_host() || op.has_from_host();
    if (!transfer.is_async() || !is_estimated) continue;
    const auto waiter = first_reader[*place] == order.end() ? place + 1 : first_reader[*place];
    if (waiter == order.end()) continue;
    Op& wait = schedule.tasks[*waiter].waits.emplace_back(op);
    wait.clear_async();
    wait.set_wait_share(share);
    wait.set_label("wait for " + transfer.description->name);
  }
}

}  // namespace podsim::compiler
