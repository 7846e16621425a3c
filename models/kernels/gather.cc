// Embedding rows, each read from HBM in whole bursts and written once:
//
//   seconds = launch + max(rows / look-up rate, rows x (row size rounded up to a burst + row size) / HBM rate)
//
// It leaves out rows that repeat, and so are read only once.
#include "models/kernels/kernels.h"

namespace podsim {

OpCost lookup_cost(const Lookup& lookup, const DeviceModel& device) {
  constexpr double kSmallestHbmAccess = 32;
  const double rows = real(lookup.rows());
  const double row_size = real(lookup.row_size());
  OpCost cost{.lookup_seconds = device.chip().has_lookup_rate() ? rows / device.lookup_rate() : 0};
  cost.dma_seconds = cost.lookup_seconds;
  add_launch_and_traffic(cost, rows * (round_up(row_size, kSmallestHbmAccess) + row_size), device);
  return cost;
}

}  // namespace podsim
