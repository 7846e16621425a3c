#pragma once

#include "models/workloads/autodiff/tape.h"

namespace podsim::autodiff {

// A tape on one device, with its collectives.
struct DeviceTape {
  struct Entry : Use {
    Node node;
    Group replicas;  // Of a trained parameter: the devices over which its gradient is still to be summed.
  };

  std::string name;
  IdVector<Tensor, Entry> entries;  // The first is the input.
  Tensor output;
  Tensor forward_end;  // In training, also the gradient that the block is given.
  bool saves_all = false;

  const Entry& operator[](Tensor tensor) const { return entries[tensor]; }
  Tensor end() const { return entries.end_id(); }

  // Saves every activation that is not gathered anew from its shards.
  void save_all();
  void prefix_names(const std::string& prefix);
};

// Splits each array of a finished tape as its mesh's rules say, and each op as XLA's SPMD partitioner would.
DeviceTape partition(const Tape& tape);

}  // namespace podsim::autodiff
