#pragma once

#include <string>

#include "engine/base/notices.h"
#include "scenarios/input/launch/shell.h"

// What the launches of all stacks share.
namespace podsim {

inline constexpr std::string_view kFlagsVariable = "LIBTPU_INIT_ARGS";

// For a word with unknown parts that bears on the job. `what` is its role.
InputError unknown_error(const ShellWord& word, const std::string& what);

// The value of that variable, without the flags that only dump. It is empty unless the variable is exported.
Document xla_flags_in(const ShellVariable& variable, Notices& notices);

// Gives a value, and all values within it, this place for their errors.
void place_at(const Document::Place& place, Document& value);

// As one word of a script.
std::string shell_quoted(std::string_view text);

std::string as_comment(const std::string& text);

// Why a stack would not run a job as podsim prices it.
struct Objection {
  std::string field;  // Of the scenario.
  std::string problem;
  std::string hint;  // The nearest setting that the stack accepts.
};

// Throws an InputError at the first, which lists them all.
void throw_if_any(const std::vector<Objection>& objections);

}  // namespace podsim
