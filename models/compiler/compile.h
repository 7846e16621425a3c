#pragma once

#include "models/chips/device_model.h"
#include "models/compiler/graph.h"
#include "models/stacks/xla_flags.h"

namespace podsim::compiler {

// What the compiler overlaps. A graph that is compiled already is taken as it is.
struct Options {
  bool prefetch = true;  // Weights and offloaded activations are loaded ahead of their use.
  bool collective_matmul = true;
  bool overlap_dcn = true;  // As in Stack.
  XlaSettings xla;
  bool pipelines_reloads = true;  // As in Stack.

  bool preload_cache = true;  // Off for a paged KV cache, which cannot be preloaded.
  bool fuse = true;           // As in Stack.
};

Options options_of(const Stack& stack, const Chip& chip);

// The passes that come before fusion. They are the first step of compile().
void simplify(Graph& graph);

// Fuses, schedules and writes out a graph, as a stand-in for XLA. A buffer is allocated before its writer and freed
// after its last reader, in each trip of a loop.
Program compile(Graph graph, const DeviceModel& device, const Options& options = {});
// The same with the options of a stack.
Program compile(Graph graph, const DeviceModel& device, const Stack& stack);

// The most HBM that a compiled program holds.
std::int64_t peak_bytes(const Program& program);

}  // namespace podsim::compiler
