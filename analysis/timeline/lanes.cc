#include "analysis/timeline/lanes.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

#include "analysis/timeline/codes.h"

namespace podsim {
namespace {

// Each span takes the first lane that is free.
void pack(const Timeline::Spans& spans, int unit, std::vector<int>& ids, std::vector<Lane>& lanes) {
  std::stable_sort(ids.begin(), ids.end(), [&](int a, int b) {
    return std::pair(spans.start_ps[a], spans.end_ps[a]) < std::pair(spans.start_ps[b], spans.end_ps[b]);
  });
  using Ending = std::pair<std::int64_t, std::size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> taken;
  std::set<std::size_t> free;
  for (const int id : ids) {
    for (; !taken.empty() && taken.top().first <= spans.start_ps[id]; taken.pop()) free.insert(taken.top().second);
    if (free.empty()) {
      free.insert(lanes.size());
      lanes.push_back({kSpanUnits[unit] + (taken.empty() ? "" : " " + std::to_string(taken.size() + 1)), unit});
    }
    const std::size_t lane = free.extract(free.begin()).value();
    lanes[lane].spans.push_back(id);
    taken.emplace(spans.end_ps[id], lane);
  }
}

}  // namespace

std::vector<std::vector<Lane>> lanes_of(const Timeline::Spans& spans, const std::vector<int>& rows) {
  std::map<int, std::array<std::vector<int>, kSpanUnits.size()>> by_row;
  for (const int row : rows) by_row.try_emplace(row);
  for (int id = 0; id < std::ssize(spans.row); ++id) {
    if (spans.start_ps[id] == spans.end_ps[id]) continue;
    if (const auto own = by_row.find(spans.row[id]); own != by_row.end()) own->second[spans.unit[id]].push_back(id);
  }
  std::vector<std::vector<Lane>> lanes(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (int unit = 0; unit < std::ssize(kSpanUnits); ++unit) pack(spans, unit, by_row[rows[i]][unit], lanes[i]);
  }
  return lanes;
}

}  // namespace podsim
