// The double binary tree of Sanders, Speck and Traeff (2009), which NCCL uses.
//
// Members are numbered from 1, and one's height is the count of zeros at the end of its number. Odd numbers are thus
// leaves, and near numbers are near in the tree. The second tree is the first with all members moved on by one.
#include <algorithm>
#include <bit>

#include "models/collectives/passes.h"

namespace podsim {
namespace {

int top_of_tree(int count) { return static_cast<int>(std::bit_floor(static_cast<unsigned>(count))); }

// Members past the last do not exist, so their children hang from the nearest ancestor that does.
int parent_in_tree(int number, int count) {
  do {
    const int lowest_bit = number & -number;
    number = (number ^ lowest_bit) | 2 * lowest_bit;
  } while (number > count);
  return number;
}

DeviceId member_of_tree(std::span<const DeviceId> members, int tree, int number) {
  return members[(number - 1 + tree) % members.size()];
}

Pass along_trees(std::span<const DeviceId> members, Flow flow, Router& router) {
  const int count = static_cast<int>(members.size());
  Pass pass;
  for (int first = 1; first < top_of_tree(count); first *= 2) {
    double latency = 0;
    for (int number = first; number <= count; number += 2 * first) {
      for (const int tree : {0, 1}) {
        DeviceId from = member_of_tree(members, tree, parent_in_tree(number, count));
        DeviceId to = member_of_tree(members, tree, number);
        if (flow == Flow::kScatter) std::swap(from, to);
        latency = std::max(latency, router.send(from, to, 0.5));
      }
    }
    pass += {latency, 1};
  }
  return pass;
}

}  // namespace

Pass tree_all_reduce_pass(const Grid& grid, Router& router) {
  Pass pass = along_trees(grid.members(), Flow::kScatter, router);
  pass += along_trees(grid.members(), Flow::kGather, router);
  return pass;
}

Pass tree_broadcast_pass(const Grid& grid, DeviceId root, Router& router) {
  std::vector<DeviceId> others = grid.members();
  std::erase(others, root);
  if (others.empty()) return {};
  const int top = top_of_tree(grid.size() - 1);
  const std::array tops = {member_of_tree(others, 0, top), member_of_tree(others, 1, top)};
  Pass pass{router.send_to_each(root, tops, 0.5), 1};
  pass += along_trees(others, Flow::kGather, router);
  return pass;
}

}  // namespace podsim
