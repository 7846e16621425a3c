#include "models/workloads/batch.h"

#include <fmt/format.h>

#include "models/chips/data_type.h"

namespace podsim {

void check_one_batch(bool has_batch, bool has_batch_per_device) {
  if (has_batch == has_batch_per_device)
    throw InputError("batch", "the batch must be given once", "give `batch` or `batch_per_device`");
}

std::int64_t split_batch(std::int64_t batch, std::int64_t ways, const std::string& field, const std::string& over) {
  if (batch % ways == 0) return batch / ways;
  const std::int64_t below = batch / ways * ways;
  throw InputError(field, fmt::format("a batch of {} does not divide {} ways, over {}", batch, ways, over),
                   below > 0 ? fmt::format("the nearest that work are {} and {}", below, below + ways)
                             : fmt::format("the smallest that works is {}", ways));
}

void check_can_train(const Chip& chip, const std::string& field) {
  if (usual_type(chip) != INT8) return;
  throw InputError(field, fmt::format("{} cannot train: it multiplies only int8", chip.name()),
                   "use phase: forward, or v2, the first TPU that trains");
}

}  // namespace podsim
