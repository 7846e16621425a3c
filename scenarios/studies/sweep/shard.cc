#include "scenarios/studies/sweep/shard.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

std::optional<std::int64_t> variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : to_integer(value);
}

// A job array's tasks may each be several processes. Within a Slurm job, mpirun's rank overrides Slurm's.
std::pair<std::int64_t, std::int64_t> shard_from_scheduler() {
  std::int64_t index = 0;
  std::int64_t count = 0;
  if (variable("SLURM_ARRAY_TASK_ID") && variable("SLURM_ARRAY_TASK_COUNT")) {
    const std::int64_t first = variable("SLURM_ARRAY_TASK_MIN").value_or(0);
    const std::int64_t step = std::max<std::int64_t>(1, variable("SLURM_ARRAY_TASK_STEP").value_or(1));
    index = (*variable("SLURM_ARRAY_TASK_ID") - first) / step;
    count = *variable("SLURM_ARRAY_TASK_COUNT");
    if (const auto last = variable("SLURM_ARRAY_TASK_MAX"); last && (*last - first) / step + 1 != count) {
      throw InputError(SourceLocation{"--shard auto", 0}, "the Slurm array has gaps, so some points would never run",
                       "use a range, as in --array=0-3; to run some shards again, give --shard $SLURM_ARRAY_TASK_ID/N");
    }
  }
  for (const auto& [rank, size] : {std::pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (variable(rank) && variable(size))
      return {index * *variable(size) + *variable(rank), std::max<std::int64_t>(count, 1) * *variable(size)};
  }
  return {index, count};
}

}  // namespace

Shard Shard::parse(const std::string& text) {
  const auto parts = split(text, '/');
  const auto [index, count] = text == "auto" ? shard_from_scheduler()
                                             : std::pair(to_integer(parts[0]).value_or(-1),
                                                         parts.size() == 2 ? to_integer(parts[1]).value_or(0) : 0);
  if (index >= 0 && index < count && count <= std::numeric_limits<int>::max() / 2)
    return {static_cast<int>(index), static_cast<int>(count)};
  throw InputError(SourceLocation{"--shard " + text, 0},
                   text == "auto" ? "found no evenly numbered Slurm array, srun or mpirun" : "this is no shard",
                   "write K/N, with K from 0 to N - 1");
}

}  // namespace podsim
