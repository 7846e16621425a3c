#include "analysis/storage/signals.h"

#include <utility>  // Boost.Asio 1.74 needs it first.

#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>

namespace podsim {
namespace {

bool files_delay_signals = false;

class SignalListener {
 public:
  // The listener starts with the first temporary file, since until then the default action is right. It is never
  // destroyed, so that it can still end a process that is exiting.
  static SignalListener& instance() {
    static auto* const listener = new SignalListener();
    return *listener;
  }

  void begin_file() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !is_ending_; });
    ++open_files_;
  }

  void end_file() {
    std::unique_lock lock(mutex_);
    --open_files_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return !is_ending_; });
  }

 private:
  SignalListener() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
      struct sigaction before {};
      sigaction(number, nullptr, &before);
      if (before.sa_handler != SIG_IGN) signals_.add(number);
    }
    signals_.async_wait([this](const boost::system::error_code& error, int number) {
      if (!error) end_process(number);
    });
  }

  [[noreturn]] void end_process(int number) {
    std::unique_lock lock(mutex_);
    is_ending_ = true;
    changed_.wait(lock, [&] { return open_files_ == 0; });
    std::signal(number, SIG_DFL);
    std::raise(number);
    std::_Exit(128 + number);  // The first process of a container survives its own signals.
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int open_files_ = 0;
  bool is_ending_ = false;
  boost::asio::thread_pool thread_{1};
  boost::asio::signal_set signals_{thread_};
};

}  // namespace

void let_files_delay_signals() { files_delay_signals = true; }

SignalDelay::SignalDelay() {
  if (files_delay_signals) SignalListener::instance().begin_file();
}

SignalDelay::~SignalDelay() {  // NOLINT(bugprone-exception-escape): the constructor has made the instance.
  if (files_delay_signals) SignalListener::instance().end_file();
}

}  // namespace podsim
