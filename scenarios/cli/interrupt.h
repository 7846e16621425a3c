#pragma once

#include <memory>

namespace podsim {

// While it lives, the first Ctrl-C is only noted, so that work can wind up. A second one ends the process.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  // Any thread may ask.
  bool has_come() const;

 private:
  struct Listener;  // Hides Asio, which is slow to compile.

  std::unique_ptr<Listener> listener_;
};

}  // namespace podsim
