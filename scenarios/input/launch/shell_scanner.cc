#include "scenarios/input/launch/shell_scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "engine/base/quantity.h"
#include "scenarios/input/launch/shell.h"

namespace podsim::shell {

Glyphs glyphs_of(std::string_view text) {
  Glyphs glyphs;
  glyphs.reserve(text.size());
  Glyph next{.line = 1, .column = 1};
  for (const char c : text) {
    next.c = c;
    glyphs.push_back(next);
    next.column = c == '\n' ? 1 : next.column + 1;
    next.line += c == '\n' ? 1 : 0;
  }
  return glyphs;
}

std::string text_of(const Glyphs& glyphs) {
  std::string text(glyphs.size(), ' ');
  std::ranges::transform(glyphs, text.begin(), &Glyph::c);
  return text;
}

bool Scanner::take(std::string_view next) {
  for (std::size_t i = 0; i < next.size(); ++i) {
    if (peek(i) != next[i]) return false;
  }
  at_ += next.size();
  return true;
}

std::string Scanner::take_name() {
  std::string name;
  while (std::isalnum(static_cast<unsigned char>(peek())) != 0 || peek() == '_') name += take().c;
  return name;
}

// Blanks after the backslash come from pasting.
bool Scanner::take_continuation() {
  if (peek() != '\\') return false;
  std::size_t length = 1;
  while (peek(length) == ' ') ++length;
  if (peek(length) != '\n') return false;
  at_ += length + 1;
  return true;
}

void Scanner::skip_blanks() {
  while (take(" ") || take_continuation()) {
  }
  if (peek() != '#') return;
  while (!at_end() && peek() != '\n') ++at_;
}

void Scanner::skip_to_closing(char opening, char closing, const Glyph& start) {
  for (int open = 1; open > 0; ++at_) {
    if (at_end()) throw unclosed(start);
    open += peek() == opening ? 1 : peek() == closing ? -1 : 0;
  }
}

InputError Scanner::unclosed(const Glyph& opening) const {
  return error(opening, fmt::format("this {} is never closed", opening.c), "close it, or paste the whole command");
}

void Scanner::spend(std::size_t glyphs, const Glyph& at) {
  if ((source_.expanded += glyphs) > 8 * kLargestScript)
    throw error(at, "the variables expand to more than " + format_bytes(8 * kLargestScript), "write the command out");
}

}  // namespace podsim::shell
