#pragma once

#include <functional>
#include <string>
#include <vector>

#include "scenarios/input/document.h"

// Reads a shell script as a shell would split and expand it, and runs nothing.
namespace podsim {

inline constexpr std::size_t kLargestScript = 1 << 20;

struct ShellWord {
  std::string text;  // Without its unknown parts.
  Document::Place place;

  // What the text alone does not tell: "$NAME", or "$(...)" for a command's output.
  std::vector<std::string> unknown;
  std::size_t known_start = 0;  // The length of the text before the first of them,
  std::size_t known_end = 0;    // and after the last.
};

struct ShellVariable {
  std::string name;
  std::vector<ShellWord> words;  // Its value, split at blanks.
  Document::Place place;
  bool is_exported = false;
};

struct ShellCommand {
  std::vector<ShellWord> words;                           // With none, the command only assigns.
  std::vector<ShellVariable> assigned;                    // What stands before the words, as in `NAME=value command`.
  std::function<std::vector<ShellVariable>()> variables;  // All that are set as it runs.
};

// Calls `visit` for each simple command in order, and for those within the text of a `-c` or a `--command`. The
// environment starts empty. A variable that is set within a loop, a branch or a function becomes unknown.
void read_shell(const std::string& text, const std::string& file,
                const std::function<void(const ShellCommand&)>& visit);

}  // namespace podsim
