#include "scenarios/cli/interrupt.h"

#include <utility>  // Boost.Asio 1.74 needs it first.

#include <atomic>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>
#include <csignal>

namespace podsim {

struct Interrupt::Listener {
  std::atomic<bool> has_come = false;
  boost::asio::thread_pool thread{1};
  boost::asio::signal_set signals{thread, SIGINT};
};

Interrupt::Interrupt() : listener_(std::make_unique<Listener>()) {
  listener_->signals.async_wait([&listener = *listener_](const boost::system::error_code& error, int /*number*/) {
    if (error) return;
    listener.has_come = true;
    listener.signals.clear();
  });
}

Interrupt::~Interrupt() {
  listener_->thread.stop();
  listener_->thread.join();
}

bool Interrupt::has_come() const { return listener_->has_come; }

}  // namespace podsim
