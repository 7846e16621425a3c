#pragma once

#include <algorithm>

#include "models/chips/device_model.h"
#include "models/compiler/passes/fusion.h"

namespace podsim::compiler {

using TaskId = Id<struct TaskTag>;

// A kernel, or a part of one, on its way into a program.
struct Task {
  const Kernel* kernel = nullptr;
  const Node* root = nullptr;
  const Description* description = nullptr;
  std::vector<Op> ops;        // Without names or order.
  std::optional<Op> wait;     // The first round of the gather before it. It needs none of the inputs.
  std::vector<TaskId> needs;  // The tasks of its region whose results it reads.
  double seconds = 0;         // A rough guess.
  bool is_again = false;      // It is a rematerialised copy.
  bool is_trailing = false;   // Nothing in its trip of a loop waits for it.

  bool is_async() const { return ops.back().async(); }
  bool is(Collective::Kind kind) const { return root->is(kind); }
  bool reads(TaskId other) const { return std::ranges::count(needs, other) > 0; }

  // An asynchronous transfer into a new buffer, which it holds until its readers have run.
  bool is_prefetch() const { return is_async() && (is(Collective::ALL_GATHER) || ops.back().has_from_host()); }

  // A whole matmul of activations with weights.
  bool is_projection() const {
    return ops.size() == 1 && ops.back().has_matmul() && ops.back().matmul().batch() == 1 && !is_async() &&
           kernel->rhs.is_weights != kernel->lhs.is_weights;
  }

  // Whether the core runs other code than XLA's fusions, from which it cannot drive a gather.
  bool stops_gathers() const { return root->is_pallas_kernel() || (root->kind == Kind::kCollective && !is_async()); }

  bool is_transfer() const {
    return root->kind == Kind::kCollective || ops.back().has_to_host() || ops.back().has_from_host();
  }
};

// The tasks of one region, and the order in which a device issues them.
struct Schedule {
  IdVector<TaskId, Task> tasks;
  std::vector<TaskId> order;

  // Tasks that a loop runs a trip ahead. They run once before it, and the last trip leaves them out.
  std::vector<TaskId> prologue;

  // Numbers the tasks as they stand in the order.
  void renumber();

  std::vector<bool> which_are_read() const;
  bool runs_ahead(TaskId id) const { return std::ranges::count(prologue, id) > 0; }
};

// A task for each kernel of a region, in the kernels' order.
Schedule list_tasks(const Graph& graph, const std::vector<Kernel>& kernels, const DeviceModel& device);

}  // namespace podsim::compiler
