#include "models/compiler/tasks.h"

#include <unordered_map>

#include "engine/base/notices.h"
#include "models/compiler/actions.h"
#include "models/kernels/kernel_cost.h"

namespace podsim::compiler {
namespace {

// The scheduler knows no topology, and takes every collective to run on one ring.
double guess_seconds(const Op& op, const DeviceModel& device) {
  const FabricSpec& fabric = device.chip().fabric();
  if (op.has_to_host() || op.has_from_host()) {
    const double rate = device.rate_from_host() * (op.has_to_host() ? device.calibration().to_host_share() : 1);
    return rate > 0 ? static_cast<double>(op.to_host() + op.from_host()) / rate : 0;
  }
  if (op.has_collective()) {
    const double ring_rate = 2 * (fabric.has_ici_bandwidth() ? fabric.ici_bandwidth() : fabric.pcie_bandwidth());
    const double passes = op.collective().kind() == Collective::ALL_REDUCE ? 2 : 1;
    return ring_rate > 0 ? passes * static_cast<double>(op.collective().size()) / ring_rate : 0;
  }
  Notices unheard;
  const auto cost = kernel_cost(op, device, unheard);
  double seconds = cost ? device.seconds_alone(*cost) : 0;
  for (const Op& inner : op.repeat().ops()) {
    if (!inner.async()) seconds += static_cast<double>(op.repeat().times()) * guess_seconds(inner, device);
  }
  return seconds;
}

}  // namespace

std::vector<bool> Schedule::which_are_read() const {
  std::vector<bool> is_read(tasks.size());
  for (const Task& task : tasks) {
    for (const TaskId need : task.needs) is_read[need] = true;
  }
  return is_read;
}

void Schedule::renumber() {
  IdVector<TaskId, TaskId> new_ids(tasks.size());
  IdVector<TaskId, Task> ordered;
  ordered.reserve(order.size());
  for (TaskId& id : order) {
    for (TaskId& need : tasks[id].needs) need = new_ids[need];
    id = new_ids[id] = ordered.add(std::move(tasks[id]));
  }
  tasks = std::move(ordered);
}

Schedule list_tasks(const Graph& graph, const std::vector<Kernel>& kernels, const DeviceModel& device) {
  Schedule schedule;
  schedule.tasks.reserve(kernels.size());
  std::unordered_map<int, TaskId> writers;
  const bool needs_times = !graph.is_compiled && std::ranges::any_of(kernels, [&](const Kernel& kernel) {
    return graph.nodes[kernel.root].is_async;
  });
  for (const Kernel& kernel : kernels) {
    const Node& chief = graph.nodes[kernel.matmuls.empty() ? kernel.root : kernel.matmuls.front()];
    Task task{.kernel = &kernel,
              .root = &graph.nodes[kernel.root],
              .description = (chief.fusion ? chief.fusion : chief.description).get(),
              .ops = actions(graph, kernel)};
    for (const NodeId input : kernel.inputs) {
      if (const auto writer = writers.find(input); writer != writers.end()) task.needs.push_back(writer->second);
    }
    std::ranges::sort(task.needs);
    task.needs.erase(std::unique(task.needs.begin(), task.needs.end()), task.needs.end());
    if (needs_times) task.seconds = guess_seconds(task.ops.back(), device);
    const TaskId id = schedule.tasks.add(std::move(task));
    schedule.order.push_back(id);
    for (const NodeId output : kernel.outputs) writers.emplace(output, id);
  }
  return schedule;
}

}  // namespace podsim::compiler
