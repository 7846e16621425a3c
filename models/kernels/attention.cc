// Attention, as the products of its unmasked pairs.
#include <algorithm>

#include "models/chips/data_type.h"
#include "models/kernels/kernels.h"

namespace podsim {

OpCost attention_cost(const Attention& attention, const DeviceModel& device, Warnings& warnings) {
  const double heads = real(attention.heads());
  const double kv_heads = attention.has_kv_heads() ? real(attention.kv_heads()) : heads;
  const double key_dim = real(attention.head_dim());
  const double value_dim = attention.has_value_dim() ? real(attention.value_dim()) : key_dim;
  const double kv_width = bytes_per_element(attention.has_kv_dtype() ? attention.kv_dtype() : attention.dtype());
  double pairs = 0;
  double bytes = 0;
  const auto add = [&](double count, double queries, double keys) {
    const double seen = attention.has_window() ? std::min(keys, real(attention.window())) : keys;
    const double rising = attention.causal() ? std::max(0.0, seen - (keys - queries)) : 0;
    pairs += count * heads * attention.density() * (queries * seen - rising * (rising - 1) / 2);
    bytes += count * (queries * heads * (key_dim + value_dim) * bytes_per_element(attention.dtype()) +
                      std::min(keys, seen + queries) * kv_heads * (key_dim + (attention.shared_kv() ? 0 : value_dim)) *
                          kv_width);
  };
  for (const auto& same : attention.sequences()) add(real(same.count()), real(same.queries()), real(same.keys()));
  if (attention.sequences().empty())
    add(real(attention.batch()), real(attention.queries()),
        real(attention.has_keys() ? attention.keys() : attention.queries()));
  const double depths[] = {key_dim + value_dim, 3 * key_dim + 2 * value_dim, 2 * key_dim + value_dim,
                           2 * (key_dim + value_dim)};
  OpCost cost{.matmul_flops = 2 * pairs * depths[attention.pass()]};
  cost.mxu_seconds = cost.matmul_flops / device.matrix_rate(attention.dtype(), DEFAULT, warnings).peak /
                     device.calibration().attention_efficiency();
  add_launch_and_traffic(cost, bytes, device);
  return cost;
}

}  // namespace podsim
