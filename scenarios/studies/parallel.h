#pragma once

#include <functional>

namespace podsim {

// 0 means all cores.
int thread_count(int asked);

// Calls body(0) to body(count - 1) on a pool of threads. An exception stops it, and that of the lowest index is
// thrown again.
void parallel_for(int count, int threads, const std::function<void(int)>& body);

}  // namespace podsim
