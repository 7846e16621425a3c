#pragma once

#include "models/collectives/grid.h"

namespace podsim {

// Passes over a grid, for an array of one byte. Each puts its traffic on the router.
//
// A pass along a dimension of m members that each hold D bytes moves shards of D / m. Round a two-way ring each
// direction of each segment carries (m - 1) / 2 shards in m / 2 rounds. Along a line, the i-th segment carries i shards
// one way and m - i the other, in m - 1 rounds. Chunks are pipelined, so all dimensions of a pass are under way at
// once.
struct Pass {
  double latency = 0;  // On the wires.
  int rounds = 0;      // At each, members wait for one another.

  void operator+=(const Pass& other) {
    latency += other.latency;
    rounds += other.rounds;
  }
};

enum class Flow : std::uint8_t { kScatter, kGather };

// A reduce-scatter or an all-gather, from neighbour to neighbour. With several axes the array is cut into as many
// parts, each of which takes the axes in another order; the parts are sized so that all axes finish together. With
// `interleaved`, groups alternate along axes with a stride, and share the links between.
Pass neighbour_pass(const Grid& grid, Flow flow, bool interleaved, Router& router);

// An all-reduce in one pass: every member's whole array is handed on from neighbour to neighbour, and added up by all.
Pass relay_pass(const Grid& grid, Router& router);

// A reduce-scatter or an all-gather in one round a dimension: every member sends straight to every other of its line.
// With `whole_arrays`, nothing is cut into shards, which makes an all-reduce in half the rounds.
Pass straight_pass(const Grid& grid, bool whole_arrays, Router& router);

// A broadcast that spreads one dimension at a time. Round a ring it sends either half of the array all the way in each
// direction, or with `shortest` all of it half way.
Pass broadcast_pass(const Grid& grid, DeviceId root, bool shortest, Router& router);

// A reduce-scatter by recursive halving, or an all-gather by recursive doubling, among a power of two of members. In
// round k, each trades 1 / 2^(k + 1) of the array with the member whose number differs in bit k.
Pass halving_pass(const Grid& grid, Router& router);

// Two binary trees, each with half of the array. The inner members of one are leaves of the other.
// An all-reduce goes up and down them, and a broadcast goes down two that hang from the root.
Pass tree_all_reduce_pass(const Grid& grid, Router& router);
Pass tree_broadcast_pass(const Grid& grid, DeviceId root, Router& router);

}  // namespace podsim
