#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace podsim {

// Calls `tick` on a thread of its own, first after `delay` and then every `period`, until it is destroyed.
class Ticker {
 public:
  Ticker(std::chrono::milliseconds delay, std::chrono::milliseconds period, std::function<void()> tick);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker();

 private:
  struct Timer;  // Hides Asio, which is slow to compile.

  std::unique_ptr<Timer> timer_;
};

}  // namespace podsim
