#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>

#include "scenarios/studies/ticker.h"

namespace podsim {

// To stdout. Each throws a MachineError if that fails, as on a full disk. Text is for a person, so its control
// characters are blanked. Data is printed as it is.
void print_text(std::string_view text);
void print_data(std::string_view bytes);
// To stderr, as text.
void print_note(std::string_view line);

// A bar on stderr, if that is a terminal, once the work has taken half a second. It wipes itself.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Any thread may call this. A timer does the drawing.
  void set(double share_done) { share_done_.store(share_done, std::memory_order_relaxed); }

 private:
  void draw();

  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::atomic<double> share_done_ = 0;
  bool is_drawn_ = false;
  std::optional<Ticker> ticker_;
};

// Calls `work` with a function that takes the share that is done.
template <typename Work>
auto with_progress_bar(const Work& work) {
  ProgressBar bar;
  return work([&bar](double share_done) { bar.set(share_done); });
}

}  // namespace podsim
