#include "analysis/storage/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace podsim {
namespace {

// The handler runs on any thread, so all that it shares is atomic.
std::atomic<int> delays = 0;
std::atomic<int> waiting = 0;
std::atomic<bool> notes_interrupt = false;
std::atomic<bool> is_interrupted = false;

[[noreturn]] void end_process(int number) {
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, number);
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  std::raise(number);
  std::_Exit(128 + number);  // The first process of a container survives its own signals.
}

void on_signal(int number) {
  if (number == SIGINT && notes_interrupt.exchange(false)) {
    is_interrupted = true;
    return;
  }
  waiting = number;
  if (delays == 0) end_process(number);
}

void end_delay() {
  if (--delays == 0 && waiting != 0) end_process(waiting);
  while (waiting != 0) pause();  // Another thread still has a delay, and will end the process.
}

}  // namespace

void listen_for_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (std::signal(number, SIG_IGN) != SIG_IGN) std::signal(number, on_signal);
  }
}

SignalDelay::SignalDelay() {
  ++delays;
  if (waiting != 0) end_delay();
}

SignalDelay::~SignalDelay() { end_delay(); }

int SignalDelay::waiting_signal() { return waiting; }

void SignalDelay::forget_all() {
  delays = 1;
  end_delay();
}

Interrupt::Interrupt() {
  is_interrupted = false;
  notes_interrupt = true;
}

Interrupt::~Interrupt() { notes_interrupt = false; }

bool Interrupt::has_come() { return is_interrupted; }

}  // namespace podsim
