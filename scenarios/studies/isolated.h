#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "models/pod/run/executor.h"

namespace podsim {

struct IsolatedWork {
  // Where memory runs out, Linux ends the whole process, so only a child process is safe from that. A library may not
  // fork the program that calls it, and learns only of allocations that fail.
  enum class Where : std::uint8_t { kThisProcess, kChildProcess };

  int count;
  int threads;
  Where where;
  std::function<void(int)> body;  // It keeps its results in files, and may be called again for the same index.
  std::function<void(int, const std::string& why)> on_failure;
  Progress progress;
};

// Calls body(0) to body(count - 1) on a pool of threads. Those that were under way when memory ran out or the process
// crashed are tried again alone, and one that fails alone too goes to `on_failure`. Any other exception ends the work.
void run_isolated(const IsolatedWork& work);

}  // namespace podsim
