#pragma once

#include <string>

namespace podsim {

// Which of several processes this is. It takes every `count`-th point.
struct Shard {
  int index = 0;
  int count = 1;

  // "K/N", or "auto" to read it from a Slurm job array, srun or mpirun.
  static Shard parse(const std::string& text);
};

}  // namespace podsim
