#include "scenarios/input/launch/shell.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace {

// Markers within expanded text. The script's own control characters are blanked, so they cannot clash.
constexpr char kUnknown = '\1';   // A pair of them holds the name of an unknown variable, or nothing for an output.
constexpr char kNextItem = '\2';  // It separates the items of an array.

// A character keeps its place through every variable that it passes.
struct Glyph {
  char c;
  bool splits = false;  // It is a blank that ends a word.
  int line = 0;
  int column = 0;
};
using Glyphs = std::vector<Glyph>;

std::string text_of(const Glyphs& glyphs) {
  std::string text(glyphs.size(), ' ');
  std::ranges::transform(glyphs, text.begin(), &Glyph::c);
  return text;
}

bool is_blank(char c) { return c == ' ' || c == '\n'; }
bool is_of_a_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::vector<Glyphs> split_words(const Glyphs& glyphs, bool at_any_blank) {
  std::vector<Glyphs> words(1);
  for (const Glyph& glyph : glyphs) {
    const bool splits = glyph.splits || glyph.c == kNextItem || (at_any_blank && is_blank(glyph.c));
    splits ? void(words.emplace_back()) : words.back().push_back(glyph);
  }
  std::erase_if(words, [](const Glyphs& word) { return word.empty(); });
  return words;
}

struct Variable {
  Glyphs value;
  Glyph start{};
  bool is_exported = false;
};
using Variables = std::map<std::string, Variable>;

// What all scripts within one text share.
struct Reading {
  std::shared_ptr<const std::string> file;
  const std::function<void(const ShellCommand&)>& visit;
  std::size_t expanded = 0;
  int depth = 0;
};

class ShellReader {
 public:
  ShellReader(Glyphs text, Variables variables, Reading& reading)
      : text_(std::move(text)), variables_(std::move(variables)), reading_(reading) {}

  void read() {
    while (at_ < text_.size()) read_command();
  }

 private:
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead].c : '\0'; }
  bool take(std::string_view next) {
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (peek(i) != next[i]) return false;
    }
    at_ += next.size();
    return true;
  }
  std::string take_name() {
    std::string name;
    while (is_of_a_name(peek())) name += text_[at_++].c;
    return name;
  }
  void skip_line() {
    while (peek() != '\0' && peek() != '\n') ++at_;
  }

  // Blanks after the backslash come from pasting.
  bool take_continuation() {
    if (peek() != '\\') return false;
    std::size_t length = 1;
    while (peek(length) == ' ') ++length;
    if (peek(length) != '\n') return false;
    at_ += length + 1;
    return true;
  }

  Document::Place place_of(const Glyph& glyph) const { return {reading_.file, glyph.line, glyph.column}; }
  InputError error(const Glyph& at, const std::string& problem, const char* hint) const {
    return {place_of(at).location(), problem, hint};
  }
  InputError unclosed(const Glyph& opening) const {
    return error(opening, fmt::format("this {} is never closed", opening.c), "close it, or paste the whole command");
  }

  // Counts what is copied, since a variable can double on every line.
  void spend(std::size_t glyphs, const Glyph& at) {
    if ((reading_.expanded += glyphs) > 8 * kLargestScript)
      throw error(at, "the variables expand to more than " + format_bytes(8 * kLargestScript), "write the command out");
  }
  template <typename Body>
  void nested(const Glyph& at, const Body& body) {
    if (++reading_.depth > Document::kDeepestNesting) throw error(at, "this is nested too deeply", "write it out");
    body();
    --reading_.depth;
  }

  static Glyphs unknown(const std::string& name, Glyph at) {
    Glyphs mark;
    for (const char c : kUnknown + name + kUnknown) mark.push_back({c, false, at.line, at.column});
    return mark;
  }

  void skip_to_closing(char opening, char closing, const Glyph& start) {
    for (int open = 1; open > 0; ++at_) {
      if (peek() == '\0') throw unclosed(start);
      open += peek() == opening ? 1 : peek() == closing ? -1 : 0;
    }
  }

  Glyphs value_of(const std::string& name, const Glyph& at) {
    const auto known = variables_.find(name);
    if (known == variables_.end()) return unknown(name, at);
    spend(known->second.value.size(), at);
    return known->second.value;
  }

  // After the brace of ${NAME}, ${NAME:-default} and the like.
  Glyphs expand_braces(const Glyph& start) {
    if (take("@}") || take("*}")) return {};
    const std::string name = take_name();
    if (take("}") || take("[@]}") || take("[*]}")) return value_of(name, start);
    const bool needs_text = take(":");
    const char operation = peek();
    if (std::string_view("-=+?").find(operation) == std::string_view::npos) {
      skip_to_closing('{', '}', start);
      return unknown(name, start);
    }
    ++at_;
    Glyphs other;
    nested(start, [&] { other = read_until("}", false); });
    if (!take("}")) throw unclosed(start);
    const auto known = variables_.find(name);
    const bool is_set = known != variables_.end() && !(needs_text && known->second.value.empty());
    if (operation == '+') return is_set ? other : Glyphs();
    if (is_set || operation == '?') return value_of(name, start);
    if (operation == '=') assign(name, other, start);
    return other;
  }

  // At a $ or a backquote. The script is taken to have no arguments.
  Glyphs expand() {
    const Glyph start = text_[at_++];
    if (start.c == '`') {
      skip_to_closing('\0', '`', start);
      return unknown("", start);
    }
    if (take("(")) {
      skip_to_closing('(', ')', text_[at_ - 1]);
      return unknown("", start);
    }
    if (take("{")) return expand_braces(text_[at_ - 1]);
    if (take("@") || take("*")) return {};
    const std::string name = take_name();
    return name.empty() ? Glyphs{start} : value_of(name, start);
  }

  void read_quoted(Glyphs& word) {
    const Glyph opening = text_[at_++];
    if (opening.c == '"') {
      const Glyphs within = read_until("\"", true);
      word.insert(word.end(), within.begin(), within.end());
    }
    while (peek() != '\0' && peek() != opening.c) word.push_back(text_[at_++]);
    if (!take({&opening.c, 1})) throw unclosed(opening);
  }

  Glyphs read_until(std::string_view ends, bool is_quoted) {
    Glyphs word;
    while (peek() != '\0' && ends.find(peek()) == std::string_view::npos) {
      if (take_continuation()) continue;
      const char c = peek();
      if (c == '$' || c == '`') {
        for (Glyph glyph : expand()) {
          glyph.splits = !is_quoted && is_blank(glyph.c);
          word.push_back(glyph);
        }
      } else if (!is_quoted && (c == '"' || c == '\'')) {
        read_quoted(word);
      } else {
        const bool escapes = !is_quoted || std::string_view("$`\"\\").find(peek(1)) != std::string_view::npos;
        if (c == '\\' && escapes && peek(1) != '\0') ++at_;
        word.push_back(text_[at_++]);
      }
    }
    return word;
  }

  Glyphs read_word() { return read_until(" \n;&|()<>", false); }

  // Stops at a word, an operator or the end of the line.
  void skip_blanks() {
    while (take(" ") || take_continuation()) {
    }
    if (peek() == '#') skip_line();
  }

  Glyphs read_array(const Glyph& start) {
    Glyphs items;
    for (skip_blanks(); !take(")"); skip_blanks()) {
      if (take("\n")) continue;
      const std::size_t before = at_;
      for (const Glyphs& item : split_words(read_word(), false)) {
        items.push_back({kNextItem});
        items.insert(items.end(), item.begin(), item.end());
      }
      if (at_ == before) throw unclosed(start);
    }
    return items;
  }

  // Reads NAME=value, if that is next.
  bool read_assignment(std::vector<std::pair<std::string, Variable>>& assigned) {
    const std::size_t start = at_;
    const std::string name = take_name();
    const bool appends = !name.empty() && take("+=");
    if (name.empty() || !(appends || take("="))) {
      at_ = start;
      return false;
    }
    Glyphs value = appends && variables_.contains(name) ? value_of(name, text_[start]) : Glyphs();
    for (Glyph glyph : take("(") ? read_array(text_[at_ - 1]) : read_word()) {
      glyph.splits = false;
      value.push_back(glyph);
    }
    assigned.emplace_back(name, Variable{std::move(value), text_[start]});
    return true;
  }

  bool is_certain() const { return blocks_ == 0 && !is_guarded_; }

  void assign(const std::string& name, Glyphs value, const Glyph& start) {
    Variable& variable = variables_[name];
    variable = {is_certain() ? std::move(value) : unknown(name, start), start, variable.is_exported || exports_all_};
  }

  void skip_redirection() {
    const bool opens_document = !take("<<<") && take("<<");
    while (take("<") || take(">") || take("&") || take("-")) {
    }
    skip_blanks();
    const std::string target = text_of(read_word());
    if (opens_document) document_end_ = target;
  }

  void skip_here_document() {
    while (!document_end_.empty() && peek() != '\0') {
      std::string line;
      while (peek() != '\0' && !take("\n")) line += text_[at_++].c;
      if (trim(line) == document_end_) document_end_.clear();
    }
  }

  // Returns whether the word belongs to the shell's grammar.
  bool follow_keyword(const std::string& word) {
    if (matches(word, "if for while until case {")) ++blocks_;
    if (matches(word, "fi done esac }")) blocks_ = std::max(0, blocks_ - 1);
    if (word == "for") {
      skip_blanks();
      assign(take_name(), {}, text_[at_ - 1]);
    }
    return matches(word, "if for while until case then elif else do fi done esac { } !");
  }

  void read_command() {
    std::vector<Glyphs> words;
    std::vector<std::pair<std::string, Variable>> assigned;
    const auto starts_with = [&](const char* names) { return !words.empty() && matches(text_of(words[0]), names); };
    bool declares = false;
    for (skip_blanks(); peek() != '\0' && std::string_view("\n;&|()").find(peek()) == std::string_view::npos;
         skip_blanks()) {
      if (std::isdigit(static_cast<unsigned char>(peek())) != 0 && peek(1) == '>') ++at_;
      if (peek() == '<' || peek() == '>') {
        skip_redirection();
      } else if (!(words.empty() || declares) || !read_assignment(assigned)) {
        const bool is_first = words.empty();
        for (Glyphs& word : split_words(read_word(), false)) words.push_back(std::move(word));
        if (is_first && words.size() == 1 && follow_keyword(text_of(words[0]))) words.clear();
        if (is_first) declares = starts_with("export declare readonly local ENV");
      }
    }
    if (words.empty() || declares) {
      for (auto& [name, variable] : assigned) assign(name, variable.value, variable.start);
    }
    declares || starts_with("unset set read") ? declare(words, assigned) : run(words, assigned);
    is_guarded_ =
        take("||") || (take("&&") && (is_guarded_ || starts_with("[ [[ test grep command which type cmp diff ls")));
    if (take("\n")) return skip_here_document();
    if (take("(")) return enter_subshell();
    if (take(")")) return leave_subshell();
    if (std::string_view(";&|").find(peek()) != std::string_view::npos) ++at_;
  }

  void enter_subshell() {
    for (const auto& [name, variable] : variables_) spend(1 + variable.value.size(), text_[at_ - 1]);
    outer_variables_.push_back(variables_);
  }

  // A pattern of a `case` ends in a closing bracket too, with no subshell open.
  void leave_subshell() {
    if (outer_variables_.empty()) return;
    variables_ = std::move(outer_variables_.back());
    outer_variables_.pop_back();
  }

  void declare(const std::vector<Glyphs>& words, const std::vector<std::pair<std::string, Variable>>& assigned) {
    const std::string builtin = text_of(words[0]);
    bool exports = matches(builtin, "export ENV");
    if (builtin == "ENV" && words.size() > 1)
      throw error(words[1][0], "podsim reads a Dockerfile's ENV only with `=`", "write it as NAME=value");
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string word = text_of(words[i]);
      if (builtin == "set" && word.starts_with('-') && word.find('a') != std::string::npos) exports_all_ = true;
      if (builtin == "declare" && word == "-x") exports = true;
      if (builtin == "unset" && is_certain()) variables_.erase(word);
      if ((builtin == "unset" && variables_.contains(word)) || (builtin == "read" && !word.starts_with('-')))
        assign(word, unknown(word, words[i][0]), words[i][0]);
      if (exports && variables_.contains(word)) variables_[word].is_exported = true;
    }
    for (const auto& [name, variable] : assigned) variables_[name].is_exported |= exports;
  }

  ShellWord word_of(const Glyphs& glyphs) const {
    ShellWord word{.place = place_of(glyphs.front())};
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

  ShellVariable shown(const std::string& name, const Variable& variable) const {
    ShellVariable result{.name = name, .place = place_of(variable.start), .is_exported = variable.is_exported};
    for (const Glyphs& word : split_words(variable.value, true)) result.words.push_back(word_of(word));
    return result;
  }

  // `env NAME=value`, `docker run -e NAME=value` and `xpk ... --env NAME=value` set variables too.
  Variables passed_on(const std::vector<Glyphs>& words) const {
    Variables passed;
    bool follows_env = false;
    std::string before;
    for (const Glyphs& word : words) {
      const std::string text = text_of(word);
      const std::size_t start = text.starts_with("--env=") ? text.find('=') + 1 : 0;
      const std::size_t equals = text.find('=', start);
      follows_env = equals != std::string::npos && (follows_env || before == "env");
      if (equals != std::string::npos && (start > 0 || follows_env || matches(before, "-e --env")))
        passed[text.substr(start, equals - start)] = {
            {word.begin() + std::ptrdiff_t(equals) + 1, word.end()}, word[0], true};
      if (matches(before, "-e --env") && variables_.contains(text)) passed[text] = variables_.at(text);
      before = text;
    }
    return passed;
  }

  void run(const std::vector<Glyphs>& words, const std::vector<std::pair<std::string, Variable>>& assigned) {
    const bool is_in_container =
        std::ranges::any_of(words, [](const Glyphs& word) { return matches(text_of(word), "docker podman"); });
    const auto environment = [&](bool is_inherited) {
      Variables all = passed_on(words);
      for (const auto& [name, variable] : assigned)
        all.try_emplace(name, Variable{variable.value, variable.start, true});
      if (is_inherited && !is_in_container) all.insert(variables_.begin(), variables_.end());
      for (const auto& [name, variable] : all) spend(1 + variable.value.size(), variable.start);
      return all;
    };
    ShellCommand command{.variables = [&] {
      std::vector<ShellVariable> all;
      for (const auto& [name, variable] : environment(true)) all.push_back(shown(name, variable));
      return all;
    }};
    for (const auto& [name, variable] : assigned) command.assigned.push_back(shown(name, variable));
    for (const Glyphs& word : words) command.words.push_back(word_of(word));
    if (!words.empty() && matches(command.words[0].text, "echo printf pkill pgrep grep"))
      return;  // These run no trainer.
    if (!words.empty() || !assigned.empty()) reading_.visit(command);

    // A launcher's `--command` runs on other machines, which know none of this shell's variables.
    constexpr std::string_view kJoined = "--command=";
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string& before = command.words[i - 1].text;
      const bool is_joined = command.words[i].text.starts_with(kJoined);
      const bool is_local = i > 1 && matches(before, "-c -lc -ec") && command.words[i - 2].text.ends_with("sh");
      if (!is_joined && !is_local && before != "--command") continue;
      Variables own = environment(is_local);
      std::erase_if(own, [](const auto& variable) { return !variable.second.is_exported; });
      Glyphs script(words[i].begin() + (is_joined ? std::ssize(kJoined) : 0), words[i].end());
      spend(script.size(), words[i][0]);
      nested(words[i][0], [&] { ShellReader(std::move(script), std::move(own), reading_).read(); });
    }
  }

  Glyphs text_;
  std::size_t at_ = 0;
  Variables variables_;
  std::vector<Variables> outer_variables_;  // Of the shells round the subshells that are open.
  Reading& reading_;
  int blocks_ = 0;           // The loops, branches and functions that are open.
  bool is_guarded_ = false;  // The command runs only after some outcome of the one before.
  bool exports_all_ = false;
  std::string document_end_;
};

}  // namespace

void read_shell(const std::string& text, const std::string& file,
                const std::function<void(const ShellCommand&)>& visit) {
  if (text.size() > kLargestScript)
    throw InputError(SourceLocation{file}, "a launch may have at most " + format_bytes(kLargestScript),
                     "give only its command");
  Glyphs glyphs;
  Glyph next{.line = 1, .column = 1};
  for (const char c : replace_all(printable_lines(text), "```", "###")) {  // Markdown's fences become comments.
    next.c = c;
    glyphs.push_back(next);
    next.column = c == '\n' ? 1 : next.column + 1;
    next.line += c == '\n' ? 1 : 0;
  }
  Reading reading{std::make_shared<const std::string>(file), visit};
  ShellReader(std::move(glyphs), {}, reading).read();
}

std::string shell_quoted(std::string_view text) {
  const auto is_plain = [](char c) {
    return is_of_a_name(c) || std::string_view("=.,/:+-").find(c) != std::string::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + replace_all(std::string(text), "'", "'\\''") + "'";
}

}  // namespace podsim
