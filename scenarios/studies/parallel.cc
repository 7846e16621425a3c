#include "scenarios/studies/parallel.h"

#include <utility>  // Boost.Asio 1.74 needs it first.

#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <mutex>
#include <thread>

namespace podsim {

int thread_count(int asked) {
  return asked > 0 ? asked : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(int count, int threads, const std::function<void(int)>& body) {
  std::atomic<int> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_at = count;
  const auto work = [&] {
    int index = next++;
    try {
      for (; index < count; index = next++) body(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (index < failed_at) failure = std::current_exception();
      failed_at = std::min(failed_at, index);
      next = count;
    }
  };
  const int workers = std::clamp(count, 1, threads);
  boost::asio::thread_pool pool(workers);
  for (int worker = 0; worker < workers; ++worker) boost::asio::post(pool, work);
  pool.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace podsim
