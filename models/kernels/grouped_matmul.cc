// A grouped matmul, as one matmul for each active group.
#include <algorithm>

#include "models/kernels/kernels.h"

namespace podsim {

OpCost grouped_matmul_cost(const GroupedMatmul& grouped, const DeviceModel& device, Warnings& warnings) {
  const std::int64_t active =
      std::min(grouped.rows(), grouped.has_active_groups() ? grouped.active_groups() : grouped.groups());
  const std::int64_t rows = (grouped.rows() - 1) / active + 1;
  const bool sums_rows = grouped.pass() == GroupedMatmul::WEIGHT_GRADIENT;
  Matmul matmul;
  matmul.set_kernel(Matmul::GROUPED);
  matmul.set_batch(active);
  matmul.set_m(sums_rows ? grouped.k() : rows);
  matmul.set_k(sums_rows ? rows : grouped.k());
  matmul.set_n(grouped.n());
  matmul.set_dtype(grouped.dtype());
  matmul.set_flops(2 * real(grouped.rows()) * real(grouped.k()) * real(grouped.n()));
  return matmul_cost(matmul, device, warnings);
}

}  // namespace podsim
