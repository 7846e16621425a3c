#pragma once

namespace podsim {

// Takes over SIGINT, SIGTERM, SIGHUP and SIGQUIT for the two classes below, except those that are ignored. Signals
// belong to the whole process, so only `main` calls this.
void listen_for_signals();

// Guards work that must be wound up, such as a temporary file. While one lives, those signals wait, and they end the
// process when the last is gone. Once such a signal has come, no new one is made.
class SignalDelay {
 public:
  SignalDelay();
  SignalDelay(const SignalDelay&) = delete;
  SignalDelay& operator=(const SignalDelay&) = delete;
  ~SignalDelay();

  // The signal that waits, or 0.
  static int waiting_signal();
  // For a child process, which has its parent's delays but will never end them.
  static void forget_all();
};

// While one lives, the first Ctrl-C is only noted, so that a search can stop with what it has. A second one ends the
// process.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  static bool has_come();
};

}  // namespace podsim
