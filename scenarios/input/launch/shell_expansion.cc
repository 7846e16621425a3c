#include "scenarios/input/launch/shell_expansion.h"

#include "engine/base/text.h"

namespace podsim::shell {
namespace {

// Markers within expanded text. The script's own control characters are blanked, so they cannot clash.
constexpr char kUnknown = '\1';   // A pair of them holds the name of an unknown variable, or nothing for an output.
constexpr char kNextItem = '\2';  // It separates the items of an array.

bool is_blank(char c) { return c == ' ' || c == '\n'; }

class Expander {
 public:
  Expander(Scanner& in, Environment& environment) : in_(in), environment_(environment) {}

  Glyphs read_word() { return read_until(" \n;&|()<>", false); }

  std::optional<Assignment> read_assignment() {
    const std::size_t start = in_.position();
    const std::string name = in_.take_name();
    const bool appends = !name.empty() && in_.take("+=");
    if (name.empty() || !(appends || in_.take("="))) {
      in_.rewind(start);
      return std::nullopt;
    }
    Glyphs value = appends && environment_.variables.contains(name) ? value_of(name, in_.at(start)) : Glyphs();
    for (Glyph glyph : in_.take("(") ? read_array(in_.last()) : read_word()) {
      glyph.splits = false;
      value.push_back(glyph);
    }
    return Assignment(name, {std::move(value), in_.at(start)});
  }

 private:
  Glyphs value_of(const std::string& name, const Glyph& at) {
    const auto known = environment_.variables.find(name);
    if (known == environment_.variables.end()) return unknown(name, at);
    in_.spend(known->second.value.size(), at);
    return known->second.value;
  }

  // After the brace of ${NAME}, ${NAME:-default} and the like.
  Glyphs expand_braces(const Glyph& start) {
    if (in_.take("@}") || in_.take("*}")) return {};
    const std::string name = in_.take_name();
    if (in_.take("}") || in_.take("[@]}") || in_.take("[*]}")) return value_of(name, start);
    const bool needs_text = in_.take(":");
    const char operation = in_.peek();
    if (std::string_view("-=+?").find(operation) == std::string_view::npos) {
      in_.skip_to_closing('{', '}', start);
      return unknown(name, start);
    }
    in_.take();
    Glyphs other;
    in_.nested(start, [&] { other = read_until("}", false); });
    if (!in_.take("}")) throw in_.unclosed(start);
    const auto known = environment_.variables.find(name);
    const bool is_set = known != environment_.variables.end() && !(needs_text && known->second.value.empty());
    if (operation == '+') return is_set ? other : Glyphs();
    if (is_set || operation == '?') return value_of(name, start);
    if (operation == '=') environment_.assign(name, other, start);
    return other;
  }

  // At a $ or a backquote. The script is taken to have no arguments.
  Glyphs expand() {
    const Glyph start = in_.take();
    if (start.c == '`') {
      in_.skip_to_closing('\0', '`', start);
      return unknown("", start);
    }
    if (in_.take("(")) {
      in_.skip_to_closing('(', ')', in_.last());
      return unknown("", start);
    }
    if (in_.take("{")) return expand_braces(in_.last());
    if (in_.take("@") || in_.take("*")) return {};
    const std::string name = in_.take_name();
    return name.empty() ? Glyphs{start} : value_of(name, start);
  }

  void read_quoted(Glyphs& word) {
    const Glyph opening = in_.take();
    if (opening.c == '"') {
      const Glyphs within = read_until("\"", true);
      word.insert(word.end(), within.begin(), within.end());
    }
    while (!in_.at_end() && in_.peek() != opening.c) word.push_back(in_.take());
    if (!in_.take({&opening.c, 1})) throw in_.unclosed(opening);
  }

  Glyphs read_until(std::string_view ends, bool is_quoted) {
    Glyphs word;
    while (!in_.at_end() && !in_.at_one_of(ends)) {
      if (in_.take_continuation()) continue;
      const char c = in_.peek();
      if (c == '$' || c == '`') {
        for (Glyph glyph : expand()) {
          glyph.splits = !is_quoted && is_blank(glyph.c);
          word.push_back(glyph);
        }
      } else if (!is_quoted && (c == '"' || c == '\'')) {
        read_quoted(word);
      } else {
        const bool escapes = !is_quoted || std::string_view("$`\"\\").find(in_.peek(1)) != std::string_view::npos;
        if (c == '\\' && escapes && in_.peek(1) != '\0') in_.take();
        word.push_back(in_.take());
      }
    }
    return word;
  }

  Glyphs read_array(const Glyph& start) {
    Glyphs items;
    for (in_.skip_blanks(); !in_.take(")"); in_.skip_blanks()) {
      if (in_.take("\n")) continue;
      const std::size_t before = in_.position();
      for (const Glyphs& item : split_words(read_word(), false)) {
        items.push_back({kNextItem});
        items.insert(items.end(), item.begin(), item.end());
      }
      if (in_.position() == before) throw in_.unclosed(start);
    }
    return items;
  }

  Scanner& in_;
  Environment& environment_;
};

}  // namespace

void Environment::assign(const std::string& name, Glyphs value, const Glyph& start) {
  Variable& variable = variables[name];
  variable = {is_certain() ? std::move(value) : unknown(name, start), start, variable.is_exported || exports_all};
}

Glyphs unknown(const std::string& name, Glyph at) {
  Glyphs mark;
  for (const char c : kUnknown + name + kUnknown) mark.push_back({c, false, at.line, at.column});
  return mark;
}

Glyphs read_word(Scanner& in, Environment& environment) { return Expander(in, environment).read_word(); }

std::optional<Assignment> read_assignment(Scanner& in, Environment& environment) {
  return Expander(in, environment).read_assignment();
}

std::vector<Glyphs> split_words(const Glyphs& glyphs, bool at_any_blank) {
  std::vector<Glyphs> words(1);
  for (const Glyph& glyph : glyphs) {
    const bool splits = glyph.splits || glyph.c == kNextItem || (at_any_blank && is_blank(glyph.c));
    splits ? void(words.emplace_back()) : words.back().push_back(glyph);
  }
  std::erase_if(words, [](const Glyphs& word) { return word.empty(); });
  return words;
}

ShellWord word_of(const Glyphs& glyphs, const Scanner& in) {
  ShellWord word{.place = in.place_of(glyphs.front())};
  const std::string marked = text_of(glyphs);
  const std::vector<std::string_view> parts = split(marked, kUnknown);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i % 2 == 0) word.text += parts[i];
    if (i % 2 == 1) word.unknown.push_back(parts[i].empty() ? "$(...)" : "$" + std::string(parts[i]));
  }
  word.known_start = parts.front().size();
  word.known_end = parts.back().size();
  return word;
}

}  // namespace podsim::shell
