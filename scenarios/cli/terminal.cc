#include "scenarios/cli/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {

void print_text(std::string_view text) { print_data(printable_lines(text)); }

void print_data(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0) return;
  throw MachineError("cannot write the result: " + std::generic_category().message(errno));
}

void print_note(std::string_view line) { std::fputs((printable_lines(line) + "\n").c_str(), stderr); }

ProgressBar::ProgressBar() {
  using std::chrono::milliseconds;
  if (isatty(STDERR_FILENO) != 0) ticker_.emplace(milliseconds(500), milliseconds(100), [this] { draw(); });
}

ProgressBar::~ProgressBar() {
  ticker_.reset();
  if (is_drawn_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::draw() {
  constexpr int kWidth = 30;
  const double share = std::min(share_done_.load(std::memory_order_relaxed), 1.0);
  if (share <= 0) return;
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began_;
  const double left = spent.count() * (1 - share) / share;
  const std::string filled(static_cast<std::size_t>(share * kWidth), '#');
  std::fputs(
      fmt::format("\r[{:.<{}}] {:3.0f}%  {} left\x1b[K", filled, kWidth, 100 * share, format_seconds(std::ceil(left)))
          .c_str(),
      stderr);
  is_drawn_ = true;
}

}  // namespace podsim
