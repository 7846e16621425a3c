#include "scenarios/input/launch/script_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "engine/base/text.h"

namespace podsim {

InputError unknown_error(const ShellWord& word, const std::string& what) {
  const std::string& part = word.unknown.front();
  return {word.place.location(), fmt::format("{} depends on {}, which the text does not settle", what, part),
          part == "$(...)"
              ? "podsim runs nothing, so write the value out"
              : fmt::format("podsim reads no environment, so use it whole, and add a line `{}=...` above, outside any "
                            "`if` or loop; `podsim sweep` tries several values",
                            part.substr(1))};
}

Document xla_flags_in(const ShellVariable& variable, Notices& notices) {
  notices.no_effect(!variable.is_exported, kFlagsVariable, "unless it is exported");
  std::vector<std::string> flags;
  for (const ShellWord& word : variable.is_exported ? variable.words : std::vector<ShellWord>()) {
    // A script often appends its flags to those of its environment. If the unknown value is the only word, it was set
    // in a branch, and is an error.
    if (word.text.empty() && word.unknown == std::vector{"$" + variable.name} && variable.words.size() > 1) {
      notices.warn("assumed_no_flags", "the launch adds to the LIBTPU_INIT_ARGS of its environment, taken to be empty");
    } else if (!word.text.starts_with("--xla_dump")) {
      if (!word.unknown.empty()) throw unknown_error(word, variable.name);
      flags.push_back(word.text);
    }
  }
  return Document::scalar(join(flags, " "), variable.place);
}

void place_at(const Document::Place& place, Document& value) {
  value.place = value.key_place = place;
  for (Document& item : value.items) place_at(place, item);
}

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_=.,/:+-").find(c) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + replace_all(std::string(text), "'", "'\\''") + "'";
}

std::string as_comment(const std::string& text) {
  return "# " + replace_all(printable_lines(text), "\n", "\n# ") + '\n';
}

void throw_if_any(const std::vector<Objection>& objections) {
  if (objections.empty()) return;
  std::string hint = objections[0].hint;
  for (std::size_t i = 1; i < objections.size(); ++i)
    hint += fmt::format("\n  also: {}; {}", objections[i].problem, objections[i].hint);
  throw InputError(objections[0].field, objections[0].problem, hint);
}

}  // namespace podsim
