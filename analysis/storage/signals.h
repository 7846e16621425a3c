#pragma once

namespace podsim {

// Takes over SIGINT, SIGTERM, SIGHUP and SIGQUIT for the two classes below, except those that are ignored. Signals
// belong to the whole process, so only `main` calls this.
void listen_for_signals();

// Defers those signals during work that needs cleaning up, such as a temporary file. A deferred signal ends the process
// when the last SignalDelay is destroyed. After such a signal, the constructor never returns.
class SignalDelay {
 public:
  SignalDelay();
  SignalDelay(const SignalDelay&) = delete;
  SignalDelay& operator=(const SignalDelay&) = delete;
  ~SignalDelay();

  // The deferred signal, or 0.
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
