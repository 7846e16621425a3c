#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "models/pod/run/watch.h"

namespace podsim {

struct IsolatedWork {
  // When memory runs out, Linux kills the whole process, so the command works in a child. A library must not fork its
  // caller, so it works in this process and can catch only failed allocations.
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
