// While the peak is over the limit, the largest array that is only waiting there is dropped, and made again before its
// next use, whatever that costs. Loops, Pallas kernels and asynchronous transfers are not run again, so stacked
// residuals and prefetched weights stay. It ends when nothing more lowers the peak. XLA: hlo_rematerialization.cc.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "models/compiler/passes/buffers.h"
#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

// A round drops arrays until it has saved kRoundsGain of the peak, which takes many if layers are unrolled. The pass
// stops when a round cannot save kLeastGain of it. These and the two counts bound its running time.
constexpr double kRoundsGain = 1.0 / 64;
constexpr double kLeastGain = 1.0 / 512;
constexpr int kMostRounds = 256;
constexpr std::size_t kMostInARound = 64;

class Rematerialiser {
 public:
  Rematerialiser(const Graph& graph, IdVector<RegionId, Schedule>& schedules)
      : graph_(graph), schedules_(schedules), home_(assign_storage(graph)), lifetimes_(schedules.size()) {
    for (RegionId region; region < schedules.end_id(); ++region) update(region);
    for (const Node& node : graph.nodes) arguments_ += node.kind == Kind::kArgument ? node.buffer_bytes() : 0;
  }

  double run(double limit) {
    for (int round = 0;; ++round) {
      const Peak peak = peak_of(kEntry);
      const double bytes = arguments_ + peak.bytes;
      if (bytes <= limit || round == kMostRounds) return bytes;
      std::vector<Choice> choices;
      for (const auto& [region, place] : peak.path) list_choices(region, place, choices);
      if (keep_largest(choices, std::min(bytes - limit, kRoundsGain * bytes)) <
          std::min(bytes - limit, kLeastGain * bytes))
        return bytes;
      for (const auto& [region, place] : peak.path) apply(region, choices);
    }
  }

 private:
  struct Peak {
    double bytes = 0;
    std::vector<std::pair<RegionId, int>> path;  // Its position in each region, from the innermost outward.
  };
  struct Choice {
    double gain;
    RegionId region;
    TaskId writer;
    TaskId reader;  // The first one after the peak.
  };

  void update(RegionId region) { lifetimes_[region] = find_lifetimes(graph_, home_, region, schedules_[region]); }

  Peak peak_of(RegionId region) const {
    const auto& tasks = schedules_[region].tasks;
    std::vector<double> changes(tasks.size() + 2);
    for (const auto& [buffer, first, last] : lifetimes_[region]) {
      changes[first] += graph_.nodes[buffer].buffer_bytes();
      changes[last + 1] -= graph_.nodes[buffer].buffer_bytes();
    }
    Peak peak;
    double held = 0;
    for (TaskId id; id < tasks.end_id(); ++id) {
      const auto body = tasks[id].root->body;
      Peak here = body ? peak_of(*body) : Peak();
      here.bytes += held += changes[id];
      if (here.bytes <= peak.bytes) continue;
      peak = std::move(here);
      peak.path.emplace_back(region, id);
    }
    return peak;
  }

  bool can_repeat(const Task& task) const {
    const Kind kind = task.root->kind;
    const bool is_plain = kind == Kind::kLight || kind == Kind::kSlice || kind == Kind::kReduce ||
                          kind == Kind::kMatmul || (kind == Kind::kOpaque && !task.root->action);
    return is_plain || (task.is(Collective::ALL_GATHER) && !task.is_async()) || task.ops.back().compute().gathered();
  }

  void list_choices(RegionId region, int place, std::vector<Choice>& choices) const {
    const auto& tasks = schedules_[region].tasks;
    std::map<NodeId, TaskId> held;  // The buffers at this place, and the first task to use each.
    for (const auto& [buffer, first, last] : lifetimes_[region]) {
      if (std::cmp_less_equal(first, place) && std::cmp_greater_equal(last, place)) held[buffer] = TaskId(first);
    }
    std::map<NodeId, TaskId> readers;   // Each buffer's first reader from this place on.
    std::map<NodeId, TaskId> updaters;  // The first task that writes into each buffer in place.
    for (TaskId id; id < tasks.end_id(); ++id) {
      for (const NodeId output : tasks[id].kernel->outputs) {
        if (home_[output] != output) updaters.try_emplace(home_[output], id);
      }
      for (const NodeId input : tasks[id].kernel->inputs) {
        if (id >= place) readers.try_emplace(home_[input], id);
      }
    }
    for (const auto& [buffer, writer] : held) {
      const auto reader = readers.find(buffer);
      if (writer >= place || reader == readers.end() || reader->second <= place || !can_repeat(tasks[writer])) continue;
      const Kernel& kernel = *tasks[writer].kernel;
      // A kernel makes all of its results anew, which would lose what was written into any of them meanwhile.
      const auto is_as_made = [&, next = reader->second](NodeId output) {
        return home_[output] == output && (!updaters.contains(output) || updaters.at(output) >= next);
      };
      if (std::ranges::count(kernel.outputs, buffer) == 0 || !std::ranges::all_of(kernel.outputs, is_as_made)) continue;
      if (made_for_.contains({&kernel, tasks[reader->second].kernel})) continue;
      double gain = 0;
      for (const NodeId output : kernel.outputs) {
        const auto next = readers.find(output);
        if (held.contains(output) && next != readers.end() && next->second >= reader->second)
          gain += graph_.nodes[output].buffer_bytes();
      }
      for (const NodeId input : kernel.inputs) {
        const Node& owner = graph_.nodes[home_[input]];
        if (owner.region == region && owner.kind != Kind::kArgument && !held.contains(home_[input]))
          gain -= owner.buffer_bytes();
      }
      if (gain > 0) choices.push_back({gain, region, writer, reader->second});
    }
  }

  // Leaves the largest choices that gain what is wanted, and returns their gain. None reads what another drops.
  double keep_largest(std::vector<Choice>& choices, double wanted) const {
    std::ranges::stable_sort(choices, std::greater(), &Choice::gain);
    std::vector<Choice> kept;
    std::set<NodeId> read;
    std::set<NodeId> dropped;
    double gain = 0;
    for (const Choice& choice : choices) {
      if (gain >= wanted || kept.size() == kMostInARound) break;
      const Kernel& kernel = *schedules_[choice.region].tasks[choice.writer].kernel;
      if (std::ranges::any_of(kernel.inputs, [&](NodeId id) { return dropped.contains(home_[id]); }) ||
          std::ranges::any_of(kernel.outputs, [&](NodeId id) { return read.contains(id) || dropped.contains(id); }))
        continue;
      for (const NodeId input : kernel.inputs) read.insert(home_[input]);
      dropped.insert(kernel.outputs.begin(), kernel.outputs.end());
      gain += kept.emplace_back(choice).gain;
    }
    choices = std::move(kept);
    return gain;
  }

  // The copy follows all earlier readers and the core's task before it, whatever later passes move. To follow a
  // transfer would be to wait for its end. The tasks from `end` on are this round's other copies.
  void make_again(const Choice& choice, TaskId end) {
    Schedule& schedule = schedules_[choice.region];
    const TaskId writer = choice.writer;
    made_for_.emplace(schedule.tasks[writer].kernel, schedule.tasks[choice.reader].kernel);
    const TaskId again = schedule.tasks.add(schedule.tasks[writer]);
    Task& copy = schedule.tasks[again];
    for (TaskId id; id < end; ++id) {
      if (id >= choice.reader) std::ranges::replace(schedule.tasks[id].needs, writer, again);
      if (!schedule.tasks[id].reads(writer)) continue;
      copy.needs.push_back(id);
      copy.is_again = true;
    }
    TaskId before(choice.reader - 1);
    while (before != writer && schedule.tasks[before].is_async()) before = TaskId(before - 1);
    if (before != writer) copy.needs.push_back(before);
    schedule.order.insert(std::ranges::find(schedule.order, choice.reader), again);
  }

  void apply(RegionId region, const std::vector<Choice>& choices) {
    if (std::ranges::count(choices, region, &Choice::region) == 0) return;
    Schedule& schedule = schedules_[region];
    const TaskId end = schedule.tasks.end_id();
    for (const Choice& choice : choices) {
      if (choice.region == region) make_again(choice, end);
    }
    // If the original has no reader left, the copy replaces it.
    for (const Choice& choice : choices) {
      if (choice.region == region &&
          std::ranges::none_of(schedule.tasks, [&](const Task& task) { return task.reads(choice.writer); }))
        std::erase(schedule.order, choice.writer);
    }
    schedule.renumber();
    update(region);
  }

  const Graph& graph_;
  IdVector<RegionId, Schedule>& schedules_;  // Each task's number is its place.
  IdVector<NodeId, NodeId> home_;
  IdVector<RegionId, std::vector<Lifetime>> lifetimes_;
  double arguments_ = 0;

  // A kernel runs again only once for each reader. Else two operands of one reader could drop each other without end.
  std::set<std::pair<const Kernel*, const Kernel*>> made_for_;
};

}  // namespace

double rematerialise(const Graph& graph, IdVector<RegionId, Schedule>& schedules, double limit) {
  return Rematerialiser(graph, schedules).run(limit);
}

}  // namespace podsim::compiler
