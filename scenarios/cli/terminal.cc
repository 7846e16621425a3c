#include "scenarios/cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {

void print_result(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw MachineError("cannot write the result: " + std::generic_category().message(errno));
}

void print_note(const std::string& line) { std::fputs((line + "\n").c_str(), stderr); }

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (is_drawn_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::show(double share_done) {
  constexpr int kWidth = 30;
  if (!is_terminal_ || share_done <= 0 || Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  const double share = std::min(share_done, 1.0);
  const double left = std::chrono::duration<double>(Clock::now() - began_).count() * (1 - share) / share;
  const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
  std::fputs(
      fmt::format("\r[{:.<{}}] {:3.0f}%  {} left\x1b[K", filled, kWidth, 100 * share, format_seconds(std::ceil(left)))
          .c_str(),
      stderr);
  is_drawn_ = true;
}

}  // namespace podsim
