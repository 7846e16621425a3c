#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "scenarios/input/document.h"

namespace podsim::shell {

// A character keeps its place through every variable that it passes.
struct Glyph {
  char c;
  bool splits = false;  // It is a blank that ends a word.
  int line = 0;
  int column = 0;
};
using Glyphs = std::vector<Glyph>;

Glyphs glyphs_of(std::string_view text);
std::string text_of(const Glyphs& glyphs);

// What a file's script shares with the scripts within it, such as that of a `bash -c`.
struct Source {
  std::shared_ptr<const std::string> file;
  std::size_t expanded = 0;
  int depth = 0;
};

// A position in the text of one script.
class Scanner {
 public:
  Scanner(Glyphs text, Source& source) : text_(std::move(text)), source_(source) {}

  std::size_t position() const { return at_; }
  void rewind(std::size_t position) { at_ = position; }

  // Zero past the end.
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead].c : '\0'; }
  bool at_end() const { return at_ >= text_.size(); }
  bool at_one_of(std::string_view characters) const { return characters.find(peek()) != std::string_view::npos; }

  const Glyph& at(std::size_t position) const { return text_[position]; }
  const Glyph& last() const { return text_[at_ - 1]; }
  const Glyph& take() { return text_[at_++]; }
  bool take(std::string_view next);
  std::string take_name();
  bool take_continuation();

  // Stops at a word, an operator or the end of the line.
  void skip_blanks();
  void skip_to_closing(char opening, char closing, const Glyph& start);

  Document::Place place_of(const Glyph& glyph) const { return {source_.file, glyph.line, glyph.column}; }
  InputError error(const Glyph& at, const std::string& problem, const char* hint) const {
    return {place_of(at).location(), problem, hint};
  }
  InputError unclosed(const Glyph& opening) const;

  // Counts what is copied, since a variable can double on every line.
  void spend(std::size_t glyphs, const Glyph& at);

  template <typename Body>
  void nested(const Glyph& at, const Body& body) {
    if (++source_.depth > Document::kDeepestNesting) throw error(at, "this is nested too deeply", "write it out");
    body();
    --source_.depth;
  }

  Scanner inner(Glyphs script) const { return {std::move(script), source_}; }

 private:
  Glyphs text_;
  std::size_t at_ = 0;
  Source& source_;
};

}  // namespace podsim::shell
