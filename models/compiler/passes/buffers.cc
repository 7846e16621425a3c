#include "models/compiler/passes/buffers.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "models/compiler/rewriting.h"

namespace podsim::compiler {
namespace {

// For each task, the place in the order by which it is known to have ended.
IdVector<TaskId, std::size_t> find_ends(const Schedule& schedule) {
  IdVector<TaskId, std::size_t> ends(schedule.tasks.size(), schedule.order.size() - 1);
  for (std::size_t place = schedule.order.size(); place-- > 0;) {
    const TaskId id = schedule.order[place];
    const Task& task = schedule.tasks[id];
    if (!task.is_async()) ends[id] = place;
    for (const TaskId need : task.needs) {
      if (!schedule.tasks[need].is_trailing) ends[need] = std::min(ends[need], task.is_async() ? ends[id] : place - 1);
    }
  }
  return ends;
}

// An elementwise kernel writes each result over an input of its size that nothing reads later.
void reuse_inputs(const Graph& graph, const IdVector<NodeId, NodeId>& home, const Kernel& kernel, std::size_t place,
                  std::map<NodeId, Lifetime>& lifetimes) {
  for (const NodeId output : kernel.outputs) {
    const Node& result = graph.nodes[output];
    if (result.kind != Kind::kLight || !kernel.matmuls.empty() || home[output] != output) continue;
    for (const NodeId input : kernel.inputs) {
      const auto own = lifetimes.find(home[input]);
      const Node& old = graph.nodes[home[input]];
      if (own == lifetimes.end() || own->second.last != place || own->second.first == place ||
          old.count() != result.count() || old.buffer_bytes() != result.buffer_bytes())
        continue;
      --own->second.last;
      break;
    }
  }
}

}  // namespace

IdVector<NodeId, NodeId> assign_storage(const Graph& graph) {
  const auto& nodes = graph.nodes;
  IdVector<NodeId, NodeId> home(nodes.size());
  std::iota(home.begin(), home.end(), NodeId());
  const auto owner = [&](NodeId id) {
    while (home[id] != id) id = home[id] = home[home[id]];
    return id;
  };
  IdVector<NodeId, int> uses = count_uses(graph);
  IdVector<NodeId, char> is_read_only(nodes.size());
  for (NodeId id; id < nodes.end_id(); ++id) is_read_only[id] = nodes[id].kind == Kind::kArgument;
  for (const auto& [result, argument] : graph.donations) is_read_only[argument] = false;

  for (NodeId id; id < nodes.end_id(); ++id) {
    const Node& node = nodes[id];
    if (const auto old = node.written_into(); old && !is_read_only[*old]) home[id] = owner(*old);
    if (!node.body) continue;
    for (const auto& [initial, inside, next, result] : graph.regions[*node.body].carries) {
      // Of the variables that start from one array, the last takes its buffer.
      if (--uses[initial] == 0 && !is_read_only[initial] && nodes[initial].region == node.region)
        home[result] = owner(initial);
      home[inside] = owner(result);
      if (nodes[owner(next)].region == *node.body && nodes[owner(next)].kind != Kind::kCarry)
        home[owner(next)] = owner(result);
    }
  }
  for (const auto& [result, argument] : graph.donations) {
    if (nodes[owner(result)].kind != Kind::kArgument) home[owner(result)] = argument;
  }
  for (NodeId id; id < nodes.end_id(); ++id) home[id] = owner(id);
  return home;
}

std::vector<Lifetime> find_lifetimes(const Graph& graph, const IdVector<NodeId, NodeId>& home, RegionId region,
                                     const Schedule& schedule) {
  if (schedule.order.empty()) return {};
  const std::size_t end = schedule.order.size() - 1;
  const IdVector<TaskId, std::size_t> ends = find_ends(schedule);
  std::vector<Lifetime> all;
  std::map<NodeId, Lifetime> own;
  const auto is_own = [&](NodeId buffer) {
    const Node& owner = graph.nodes[buffer];
    return owner.region == region && owner.kind != Kind::kArgument && owner.buffer_bytes() > 0;
  };
  for (std::size_t place = 0; place <= end; ++place) {
    const TaskId id = schedule.order[place];
    const Task& task = schedule.tasks[id];
    // An offload that runs on into the next trip holds its buffer at that trip's start too.
    const bool wraps = task.is_trailing && region != kEntry && task.ops.back().has_to_host();
    for (const auto* values : {&task.kernel->inputs, &task.kernel->outputs}) {
      for (const NodeId value : *values) {
        const NodeId buffer = home[value];
        if (!is_own(buffer)) continue;
        if (task.is_trailing && schedule.runs_ahead(id) && values == &task.kernel->outputs) {
          all.push_back({buffer, place, end});
          own.try_emplace(buffer, Lifetime{buffer, 0, 0}).first->second.first = 0;
          continue;
        }
        if (wraps) all.push_back({buffer, 0, place});
        if (task.is_again && values == &task.kernel->outputs && own.contains(buffer))
          all.push_back(own.extract(buffer).mapped());
        Lifetime& lifetime = own.try_emplace(buffer, Lifetime{buffer, place, place}).first->second;
        lifetime.last = std::max({lifetime.last, place, ends[id]});
      }
    }
  }
  for (const NodeId result : graph.regions[region].results) {
    if (const auto found = own.find(home[result]); found != own.end()) found->second.last = end + 1;
  }
  for (std::size_t place = 0; place <= end; ++place)
    reuse_inputs(graph, home, *schedule.tasks[schedule.order[place]].kernel, place, own);
  for (const auto& [buffer, lifetime] : own) all.push_back(lifetime);
  return all;
}

}  // namespace podsim::compiler
