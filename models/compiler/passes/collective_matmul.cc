// A collective matmul works on the rows that have arrived while the others travel. Only one shard's rows are then left
// for after an all-gather of activations, or needed before a reduce-scatter. Each shard is a matmul of its own, which
// reads the weights again. XLA forms one only from a collective of its own making that serves one matmul, over at most
// 32 devices and of at least 256 MiB, and only if it saves more than two shards' transfers take. XLA: dot_handler.cc.

#include <algorithm>

#include "models/compiler/actions.h"
#include "models/compiler/passes/passes.h"

namespace podsim::compiler {
namespace {

constexpr int kMostShards = 32;
constexpr std::int64_t kLeastBytes = 256 << 20;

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
      if (!task.is_async() || task.root->holds != Op::ACTIVATIONS || task.root->is_manual ||
          task.root->group_size > kMostShards || task.ops.back().collective().size() < kLeastBytes)
        continue;
      if (task.is(Collective::ALL_GATHER)) {
        follow_gather(id, task.root->group_size);
      } else if (task.is(Collective::REDUCE_SCATTER)) {
        lead_scatter(id, task.root->group_size);
      }
    }
  }

 private:
  auto place_of(TaskId id) { return std::find(order_.begin(), order_.end(), id); }

  bool is_worth_cutting(TaskId matmul, TaskId collective, int shards) const {
    const double transfer = tasks_[collective].seconds;
    return tasks_[matmul].is_projection() && std::ranges::count(cut_, matmul) == 0 &&
           2 * transfer / shards < std::min(transfer, tasks_[matmul].seconds);
  }

  TaskId cut(TaskId matmul, int first, int shards) {
    const TaskId head = tasks_.add(shards_of(tasks_[matmul], first, shards));
    tasks_[matmul] = shards_of(std::move(tasks_[matmul]), shards - first, shards);
    cut_.insert(cut_.end(), {head, matmul});
    return head;
  }

  void follow_gather(TaskId gather, int shards) {
    const auto reads_it = [&](TaskId id) { return tasks_[id].reads(gather); };
    if (std::count_if(place_of(gather), order_.end(), reads_it) != 1) return;
    const auto reader = std::find_if(place_of(gather), order_.end(), reads_it);
    if (!is_worth_cutting(*reader, gather, shards)) return;
    const TaskId head = cut(*reader, shards - 1, shards);
    std::erase(tasks_[head].needs, gather);
    order_.insert(reader, head);
  }

  void lead_scatter(TaskId scatter, int shards) {
    if (tasks_[scatter].needs.size() != 1) return;
    const TaskId matmul = tasks_[scatter].needs.front();
    if (!is_worth_cutting(matmul, scatter, shards)) return;
    const TaskId head = cut(matmul, 1, shards);
    tasks_[scatter].needs = {head};
    order_.erase(place_of(scatter));
    order_.insert(place_of(matmul), {head, scatter});
  }

  IdVector<TaskId, Task>& tasks_;
  std::vector<TaskId>& order_;
  std::vector<TaskId> cut_;
};

}  // namespace

void form_collective_matmuls(Schedule& schedule) { CollectiveMatmuls(schedule).run(); }

}  // namespace podsim::compiler
