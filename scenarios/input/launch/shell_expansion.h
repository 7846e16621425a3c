#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "scenarios/input/launch/shell.h"
#include "scenarios/input/launch/shell_scanner.h"

// A shell's variables, and the expansion of a word's quotes and variables.
namespace podsim::shell {

struct Variable {
  Glyphs value;
  Glyph start{};
  bool is_exported = false;
};
using Variables = std::map<std::string, Variable>;
using Assignment = std::pair<std::string, Variable>;

struct Environment {
  Variables variables;
  int blocks = 0;           // The loops, branches and functions that are open.
  bool is_guarded = false;  // The command runs only after some outcome of the one before.
  bool exports_all = false;

  bool is_certain() const { return blocks == 0 && !is_guarded; }

  // The variable becomes unknown unless the command is certain to run.
  void assign(const std::string& name, Glyphs value, const Glyph& start);
};

// Stands for the value of a variable that the text does not settle. Without a name, it is a command's output.
Glyphs unknown(const std::string& name, Glyph at);

Glyphs read_word(Scanner& in, Environment& environment);

// Reads NAME=value, if that is next.
std::optional<Assignment> read_assignment(Scanner& in, Environment& environment);

// At unquoted blanks and between an array's items, or else at any blank.
std::vector<Glyphs> split_words(const Glyphs& glyphs, bool at_any_blank);

ShellWord word_of(const Glyphs& glyphs, const Scanner& in);

}  // namespace podsim::shell
