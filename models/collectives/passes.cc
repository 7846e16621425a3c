#include "models/collectives/passes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace podsim {
namespace {

SegmentLoads even_loads(const Dimension& dimension, double bytes) {
  const std::vector<double> each(dimension.segments(), bytes);
  return {each, each};
}

int rounds_across(const Dimension& dimension) { return dimension.closed ? dimension.size / 2 : dimension.size - 1; }

SegmentLoads neighbour_loads(const Dimension& dimension, Flow flow, double held) {
  const double shard = held / dimension.size;
  SegmentLoads loads = even_loads(dimension, shard * (dimension.size - 1) / 2);
  if (dimension.closed) return loads;
  for (int i = 0; i < dimension.segments(); ++i) {
    loads.forward[i] = shard * (i + 1);
    loads.backward[i] = shard * (dimension.size - 1 - i);
  }
  if (flow == Flow::kScatter) std::swap(loads.forward, loads.backward);
  return loads;
}

// What each member holds as each of these dimensions is passed, summed over the parts of the array.
// Part p begins with dimension p, and each dimension that it passes divides it by that one's size.
std::vector<double> held_in_all_parts(std::span<const Dimension> dimensions, bool interleaved) {
  const auto count = std::ssize(dimensions);
  std::vector<double> seconds_per_byte;
  for (const Dimension& dimension : dimensions) {
    const int sharers = interleaved && !dimension.hops.empty() ? dimension.hops.front() : 1;
    const int links = dimension.kind == Dimension::Kind::kLevel ? dimension.size - 1 : dimension.closed ? 2 : 1;
    seconds_per_byte.push_back(sharers * (1 - 1.0 / dimension.size) / links / dimension.pace);
  }
  std::vector<double> parts(count, 1.0 / static_cast<double>(count));
  std::vector<double> held(count);
  // Shrinks each part by how busy its first axis is, until all are equally busy or a part has vanished.
  constexpr int kMostRounds = 200;
  for (int round = 0; round < kMostRounds; ++round) {
    std::fill(held.begin(), held.end(), 0);
    for (int part = 0; part < count; ++part) {
      double left = parts[part];
      for (int turn = 0; turn < count; ++turn) {
        held[(part + turn) % count] += left;
        left /= dimensions[(part + turn) % count].size;
      }
    }
    std::vector<double> next(count);
    for (int part = 0; part < count; ++part) next[part] = parts[part] / (held[part] * seconds_per_byte[part]);
    const double total = std::accumulate(next.begin(), next.end(), 0.0);
    for (double& part : next) part /= total;
    if (std::equal(next.begin(), next.end(), parts.begin(), [](double a, double b) { return std::abs(a - b) < 1e-13; }))
      break;
    parts = next;
  }
  return held;
}

}  // namespace

Pass neighbour_pass(const Grid& grid, Flow flow, bool interleaved, Router& router) {
  std::vector<double> held = held_in_all_parts(grid.chip_dimensions(), interleaved);
  if (held.size() < grid.dimensions().size()) {  // The two devices of a chip halve the array between them first.
    for (double& bytes : held) bytes /= grid.dimensions().front().size;
    held.insert(held.begin(), 1);
  }
  Pass pass;
  for (int d = 0; d < std::ssize(held); ++d) {
    const Dimension& dimension = grid.dimensions()[d];
    if (dimension.kind == Dimension::Kind::kLevel) {
      pass += {grid.exchange(d, held[d] / dimension.size, router), 1};
      continue;
    }
    const int rounds = rounds_across(dimension);
    pass += {grid.lay(d, neighbour_loads(dimension, flow, held[d]), rounds, router, 0, grid.size()), rounds};
  }
  return pass;
}

Pass relay_pass(const Grid& grid, Router& router) {
  Pass pass;
  for (int d = 0; d < std::ssize(grid.dimensions()); ++d) {
    const Dimension& dimension = grid.dimensions()[d];
    const int rounds = rounds_across(dimension);
    const SegmentLoads loads = neighbour_loads(dimension, Flow::kGather, dimension.size);
    pass += {grid.lay(d, loads, rounds, router, 0, grid.size()), rounds};
  }
  return pass;
}

Pass straight_pass(const Grid& grid, bool whole_arrays, Router& router) {
  Pass pass;
  double message = 1;
  for (int d = 0; d < std::ssize(grid.dimensions()); ++d) {
    const Dimension& dimension = grid.dimensions()[d];
    const double m = dimension.size;
    if (!whole_arrays) message /= m;
    if (dimension.kind == Dimension::Kind::kLevel) {
      pass += {grid.exchange(d, message, router), 1};
      continue;
    }
    const bool is_switched = dimension.kind == Dimension::Kind::kSwitched;
    // On a ring, each direction of a segment carries the mean of all distances; a tie is split.
    SegmentLoads loads = even_loads(dimension, message * (is_switched ? (m - 1) / 2 : std::floor(m * m / 4) / 2));
    for (int i = 0; !dimension.closed && i < dimension.segments(); ++i) {
      loads.forward[i] = loads.backward[i] = message * (i + 1) * (m - 1 - i);
    }
    pass += {grid.lay(d, loads, is_switched ? 1 : rounds_across(dimension), router, 0, grid.size()), 1};
  }
  return pass;
}

Pass broadcast_pass(const Grid& grid, DeviceId root, bool shortest, Router& router) {
  const auto root_index =
      static_cast<int>(std::find(grid.members().begin(), grid.members().end(), root) - grid.members().begin());
  Pass pass;
  for (int d = 0; d < std::ssize(grid.dimensions()); ++d) {
    const Dimension& dimension = grid.dimensions()[d];
    const int m = dimension.size;
    const int at = root_index / grid.stride(d) % m;
    int ahead = m - 1 - at;
    int behind = at;
    if (dimension.closed) {
      ahead = shortest ? m / 2 : m - 1;
      behind = shortest ? (m - 1) / 2 : m - 1;
    }
    const double bytes = dimension.closed && !shortest ? 0.5 : 1;
    SegmentLoads loads = even_loads(dimension, 0);
    for (int i = 0; i < ahead; ++i) loads.forward[(at + i) % m] = bytes;
    for (int i = 1; i <= behind; ++i) loads.backward[(at - i + m) % m] = bytes;
    const int block = grid.stride(d) * m;
    const int begin = root_index / block * block;
    const int rounds = std::max(ahead, behind);
    pass += {grid.lay(d, loads, rounds, router, begin, begin + block), shortest ? 1 : rounds};
  }
  return pass;
}

}  // namespace podsim
