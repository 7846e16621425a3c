#pragma once

#include <chrono>
#include <string>

namespace podsim {

// To stdout. Throws a MachineError if that fails, as on a full disk.
void print_result(const std::string& text);

void print_note(const std::string& line);

template <typename Texts>
void print_warnings(const Texts& warnings) {
  for (const std::string& warning : warnings) print_note("warning: " + warning);
}

// A bar on stderr, if that is a terminal, once the work has taken half a second. It wipes itself.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(double share_done);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_;
  bool is_drawn_ = false;
  Clock::time_point began_ = Clock::now();
  Clock::time_point next_draw_ = began_ + std::chrono::milliseconds(500);
};

}  // namespace podsim
