#include "models/workloads/transformer/overlap.h"

#include <algorithm>

namespace podsim {
namespace {

bool is_over_tensor(const Op& op, Collective::Kind kind) {
  return op.has_collective() && op.collective().kind() == kind && op.collective().axes(0) == "tensor";
}

// One whose rows can be cut, and which has not been cut already.
bool is_plain_matmul(const Op& op) {
  return op.has_matmul() && op.matmul().batch() == 1 && op.matmul().has_lhs_bytes() && op.after().empty();
}

ops::List fuse_with_matmuls(ops::List list, double shard) {
  ops::List out;
  for (auto op = list.begin(); op != list.end(); ++op) {
    const auto run_end = std::find_if_not(op + 1, list.end(), is_plain_matmul);
    if (is_over_tensor(*op, Collective::ALL_GATHER) && run_end != op + 1) {
      out.push_back(ops::async(*op));
      out.insert(out.end(), op + 1, run_end - 1);
      ops::append(out, {ops::rows_of(run_end[-1], 1 - shard), ops::rows_of(run_end[-1], shard)});
      out.back().add_after(op->name());
      op = run_end - 1;
    } else if (is_over_tensor(*op, Collective::REDUCE_SCATTER) && !out.empty() && is_plain_matmul(out.back())) {
      const auto first = std::find_if_not(out.rbegin(), out.rend(), is_plain_matmul).base();
      const Op whole = *first;
      *first = ops::rows_of(whole, 1 - shard);
      out.insert(first, {ops::rows_of(whole, shard), ops::async(*op)});
      out.push_back(ops::wait_for({op->name()}));
    } else {
      out.push_back(*op);
    }
  }
  return out;
}

ops::List preload_weights(ops::List list, double room) {
  std::int64_t loaded = 0;
  for (Op& op : list) {
    if (!op.has_matmul() || op.matmul().kernel() == Matmul::GROUPED)
      continue;  // Which experts are needed is not known ahead.
    const std::int64_t bytes = std::min(op.matmul().rhs_bytes(), ops::whole(room) - loaded);
    op.mutable_matmul()->set_rhs_bytes(op.matmul().rhs_bytes() - bytes);
    loaded += bytes;
  }
  if (loaded == 0) return list;
  list.insert(list.begin(), ops::async(ops::vector("weight preload", static_cast<double>(loaded), 0)));
  list.front().mutable_compute()->set_background(true);
  list.push_back(ops::wait_for({"weight preload"}));
  return list;
}

}  // namespace

ops::List overlap_tensor_collectives(ops::List list, const TransformerStep& step) {
  if (step.tensor == 1) return list;
  if (step.decodes()) return step.choice().prefetch() ? preload_weights(std::move(list), step.on_chip_bytes) : list;
  return step.choice().collective_matmul() ? fuse_with_matmuls(std::move(list), 1.0 / step.tensor) : list;
}

}  // namespace podsim
