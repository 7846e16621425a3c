#include "models/workloads/traffic/lower_traffic.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace podsim {

Program lower_traffic(Flows::Table table, const std::vector<int>& lines, const std::string& file, bool is_adaptive) {
  constexpr int kMostRowsAsOps = 10'000;  // An op takes a kilobyte, so a longer table stays one op.
  Program program;
  if (is_adaptive || table.from_size() > kMostRowsAsOps) {
    Op& op = *program.add_ops();
    op.set_source(file);
    *op.mutable_flows()->mutable_table() = std::move(table);
    return program;
  }
  std::vector<int> rows(lines.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](int row) { return table.start(row); });
  for (const int row : rows) {
    Op& op = *program.add_ops();
    op.set_async(true);
    op.set_source(fmt::format("{}:{}", file, lines[row]));
    Transfer& transfer = *op.mutable_transfer();
    transfer.set_from(table.from(row));
    transfer.set_to(table.to(row));
    transfer.set_size(table.size(row));
    transfer.set_start(table.start(row));
  }
  return program;
}

}  // namespace podsim
