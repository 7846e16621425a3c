#include "scenarios/studies/ticker.h"

#include <utility>  // Boost.Asio 1.74 needs it first.

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

namespace podsim {

struct Ticker::Timer {
  Timer(std::chrono::milliseconds period, std::function<void()> tick) : period(period), tick(std::move(tick)) {}

  void tick_after(std::chrono::milliseconds wait) {
    timer.expires_after(wait);
    timer.async_wait([this](const boost::system::error_code& error) {
      if (error) return;
      tick();
      tick_after(period);
    });
  }

  std::chrono::milliseconds period;
  std::function<void()> tick;
  boost::asio::thread_pool thread{1};
  boost::asio::steady_timer timer{thread};
};

Ticker::Ticker(std::chrono::milliseconds delay, std::chrono::milliseconds period, std::function<void()> tick)
    : timer_(std::make_unique<Timer>(period, std::move(tick))) {
  timer_->tick_after(delay);
}

Ticker::~Ticker() {
  timer_->thread.stop();
  timer_->thread.join();
}

}  // namespace podsim
