#include "models/collectives/ring_order.h"

#include <algorithm>
#include <set>

namespace podsim {
namespace {

// Back and forth along x, then y, then z, so that each chip of a box is next to the one before it.
std::vector<ChipId> snake(const Fabric& fabric, std::vector<ChipId> chips) {
  const auto at = [&](ChipId chip) { return fabric.position(fabric.node_of(chip)); };
  std::sort(chips.begin(), chips.end());
  for (int axis = 1; axis >= 0; --axis) {
    const auto same_run = [&](ChipId a, ChipId b) {
      return at(a)[2] == at(b)[2] && (axis == 1 || at(a)[1] == at(b)[1]);
    };
    bool backward = false;
    for (auto begin = chips.begin(); begin != chips.end(); backward = !backward) {
      const auto end = std::find_if(begin, chips.end(), [&](ChipId chip) { return !same_run(*begin, chip); });
      std::stable_sort(begin, end, [&](ChipId a, ChipId b) {
        return backward ? at(a)[axis] > at(b)[axis] : at(a)[axis] < at(b)[axis];
      });
      begin = end;
    }
  }
  return chips;
}

// Sees a box as rows along one axis, the rows in a snake. It weaves through all but the first chip of each row and
// comes home over those first chips, which closes if the rows are even in number.
std::optional<std::vector<ChipId>> cycle_of_box(const Fabric& fabric, const std::vector<ChipId>& chips) {
  std::array<std::set<int>, kAxes> sides;
  for (const ChipId chip : chips) {
    for (int axis = 0; axis < kAxes; ++axis) sides[axis].insert(fabric.position(fabric.node_of(chip))[axis]);
  }
  if (sides[0].size() * sides[1].size() * sides[2].size() != chips.size()) return std::nullopt;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (sides[axis].size() < 2 || chips.size() / sides[axis].size() % 2 != 0) continue;
    const std::vector<int> row(sides[axis].begin(), sides[axis].end());
    std::vector<ChipId> heads = chips;
    std::erase_if(heads, [&](ChipId chip) { return fabric.position(fabric.node_of(chip))[axis] != row.front(); });
    heads = snake(fabric, heads);
    Position unit{};
    unit[axis] = 1;
    std::vector<ChipId> cycle;
    for (std::size_t i = 0; i < heads.size(); ++i) {
      for (std::size_t j = 1; j < row.size(); ++j) {
        cycle.emplace_back(heads[i] +
                           (row[i % 2 == 0 ? j : row.size() - j] - row.front()) * fabric.shape().index(unit));
      }
    }
    cycle.insert(cycle.end(), heads.rbegin(), heads.rend());
    return cycle;
  }
  return std::nullopt;
}

// A search, of bounded effort, for a cycle over direct links.
class CycleSearch {
 public:
  CycleSearch(const Fabric& fabric, const std::vector<ChipId>& sorted)
      : neighbours_(sorted.size()), visited_(sorted.size()) {
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      const Node node = fabric.node_of(sorted[i]);
      for (int link = fabric.first_link(node); link < fabric.first_link(node + 1); ++link) {
        const ChipId next(sorted[i] - node + fabric.link(link).to);
        const auto found = std::lower_bound(sorted.begin(), sorted.end(), next);
        if (found != sorted.end() && *found == next) neighbours_[i].push_back(static_cast<int>(found - sorted.begin()));
      }
    }
  }

  // Indices into the chips; empty if none was found.
  std::vector<int> run() {
    extend(0);
    return path_;
  }

 private:
  bool extend(int here) {
    path_.push_back(here);
    visited_[here] = true;
    std::vector<int> next = neighbours_[here];
    if (path_.size() == neighbours_.size() && std::find(next.begin(), next.end(), 0) != next.end()) return true;
    // Chips with the fewest ways left go first, before they are cut off.
    const auto ways = [&](int chip) {
      return std::count_if(neighbours_[chip].begin(), neighbours_[chip].end(),
                           [&](int other) { return !visited_[other]; });
    };
    std::stable_sort(next.begin(), next.end(), [&](int a, int b) { return ways(a) < ways(b); });
    for (const int chip : next) {
      if (!visited_[chip] && --effort_left_ > 0 && extend(chip)) return true;
    }
    visited_[here] = false;
    path_.pop_back();
    return false;
  }

  std::vector<std::vector<int>> neighbours_;
  std::vector<bool> visited_;
  std::vector<int> path_;
  int effort_left_ = 20'000;
};

}  // namespace

std::vector<ChipId> ring_order(const Fabric& fabric, std::vector<ChipId> chips) {
  constexpr std::size_t kMostSearched = 1024;
  std::sort(chips.begin(), chips.end());
  if (fabric.style() == Fabric::Style::kTorus) {
    if (auto cycle = cycle_of_box(fabric, chips)) return *cycle;
  }
  std::vector<ChipId> cycle;
  if (chips.size() <= kMostSearched) {
    for (const int index : CycleSearch(fabric, chips).run()) cycle.push_back(chips[index]);
  }
  return cycle.empty() ? snake(fabric, chips) : cycle;
}

}  // namespace podsim
