// A collective matmul works on the rows that have arrived while the others travel. Only one shard's rows are then left
// for after an all-gather of activations, or needed before a reduce-scatter. Each shard is a matmul of its own, which
// reads the weights again. XLA forms one only from a collective of its own making that serves one matmul, over at most
// 32 devices and of at least `least_bytes`, and only if it saves more than two shards' transfers take. XLA:
// dot_handler.cc.

#include <algorithm>
#include <set>

#include "models/compiler/actions.h"
#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

constexpr int kMostShards = 32;

// `count` of the `shards` equal parts into which a projection's rows of activations are cut.
Task shards_of(Task task, int count, int shards) {
  const double share = static_cast<double>(count) / shards;
  const auto scaled = [](std::int64_t bytes, double by) { return whole_bytes(static_cast<double>(bytes) * by); };
  const bool on_right = task.kernel->rhs.is_weights;
  Matmul& matmul = *task.ops.back().mutable_matmul();
  matmul.set_flops(matmul.flops() * share);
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
  CollectiveMatmuls(Schedule& schedule, double least_bytes)
      : least_bytes_(least_bytes),
        tasks_(schedule.tasks),
        order_(schedule.order),
        readers_(tasks_.size()),
        ahead_of_(tasks_.size()) {
    for (const TaskId id : order_) {
      for (const TaskId need : std::set(tasks_[id].needs.begin(), tasks_[id].needs.end())) readers_[need].push_back(id);
    }
  }

  void run() {
    std::vector<TaskId> unmoved;
    for (const TaskId id : order_) {
      if (may_be_cut(id, Collective::ALL_GATHER)) follow_gather(id);
      if (!may_be_cut(id, Collective::REDUCE_SCATTER) || !lead_scatter(id)) unmoved.push_back(id);
    }
    order_.clear();
    for (const TaskId id : unmoved) {
      order_.insert(order_.end(), ahead_of_[id].begin(), ahead_of_[id].end());
      order_.push_back(id);
    }
  }

 private:
  int shards_in(TaskId collective) const { return tasks_[collective].root->group_size; }

  bool may_be_cut(TaskId id, Collective::Kind kind) const {
    const Task& task = tasks_[id];
    return task.is(kind) && task.is_async() && task.root->holds == Op::ACTIVATIONS && !task.root->is_manual &&
           shards_in(id) <= kMostShards && static_cast<double>(task.ops.back().collective().size()) >= least_bytes_;
  }

  // Returns a new task for the `first` shards, unless the cut is not worth making.
  std::optional<TaskId> cut(TaskId matmul, TaskId collective, int first) {
    const int shards = shards_in(collective);
    const double transfer = tasks_[collective].seconds;
    const bool saves_time = 2 * transfer / shards < std::min(transfer, tasks_[matmul].seconds);
    if (!saves_time || !tasks_[matmul].is_projection() || !ahead_of_[matmul].empty()) return std::nullopt;
    const TaskId head = tasks_.add(shards_of(tasks_[matmul], first, shards));
    tasks_[matmul] = shards_of(std::move(tasks_[matmul]), shards - first, shards);
    ahead_of_[matmul].push_back(head);
    return head;
  }

  void follow_gather(TaskId gather) {
    if (readers_[gather].size() != 1) return;
    if (const auto head = cut(readers_[gather].front(), gather, shards_in(gather) - 1))
      std::erase(tasks_[*head].needs, gather);
  }

  // Returns whether the scatter has moved to between the matmul's two tasks.
  bool lead_scatter(TaskId scatter) {
    if (tasks_[scatter].needs.size() != 1) return false;
    const TaskId matmul = tasks_[scatter].needs.front();
    const auto head = cut(matmul, scatter, 1);
    if (!head) return false;
    tasks_[scatter].needs = {*head};
    ahead_of_[matmul].push_back(scatter);
    return true;
  }

  double least_bytes_;
  IdVector<TaskId, Task>& tasks_;
  std::vector<TaskId>& order_;
  IdVector<TaskId, std::vector<TaskId>> readers_;
  IdVector<TaskId, std::vector<TaskId>> ahead_of_;  // What is to run just before a matmul that was cut.
};

}  // namespace

void form_collective_matmuls(Schedule& schedule, double least_bytes) { CollectiveMatmuls(schedule, least_bytes).run(); }

}  // namespace podsim::compiler
