#pragma once

namespace podsim {

// Lets SignalDelay take over SIGINT, SIGTERM, SIGHUP and SIGQUIT, except those that are ignored. Signals belong to
// the whole process, so only `main` calls this.
void let_files_delay_signals();

// Guards a temporary file. While one lives, those signals wait, and they end the process when the last is gone.
// Once such a signal has come, the constructor never returns.
class SignalDelay {
 public:
  SignalDelay();
  SignalDelay(const SignalDelay&) = delete;
  SignalDelay& operator=(const SignalDelay&) = delete;
  ~SignalDelay();
};

}  // namespace podsim
