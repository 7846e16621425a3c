#pragma once

#include "models/workloads/hlo/module/module.h"

namespace podsim::hlo {

// A position in HLO text, and the small pieces that can be read there.
class Scanner {
 public:
  // `part` lies within the module's text.
  Scanner(const Module& module, std::string_view part) : module_(module), rest_(part) {}

  bool at_end() const { return rest_.empty(); }
  char peek() const { return rest_.empty() ? '\0' : rest_.front(); }
  std::string_view rest() const { return rest_; }

  // Both also pass comments.
  void skip_space() { skip(true); }
  void skip_blanks() { skip(false); }

  bool accept(std::string_view token);
  void expect(std::string_view token);

  // Letters, digits and "_.-", after an optional "%".
  std::string_view name();
  std::string_view rest_of_line();

  // Up to the first of `stops` outside brackets and strings, or to a bracket that closes an enclosing one.
  std::string_view balanced(std::string_view stops);

  ValueShape shape(int depth = 0);
  bool saw_tiles() const { return saw_tiles_; }

  [[noreturn]] void fail(const std::string& expected) const;

 private:
  void skip(bool newlines);
  std::string_view take(std::size_t length);

  const Module& module_;
  std::string_view rest_;
  bool saw_tiles_ = false;
};

}  // namespace podsim::hlo
