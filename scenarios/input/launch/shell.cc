#include "scenarios/input/launch/shell.h"

#include <algorithm>
#include <cctype>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/input/launch/shell_expansion.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace shell {
namespace {

class ShellReader {
 public:
  using Visit = std::function<void(const ShellCommand&)>;

  ShellReader(Scanner in, Variables variables, const Visit& visit)
      : in_(std::move(in)), environment_{std::move(variables)}, visit_(visit) {}

  void read() {
    while (!in_.at_end()) read_command();
  }

 private:
  void skip_redirection() {
    const bool opens_document = !in_.take("<<<") && in_.take("<<");
    while (in_.take("<") || in_.take(">") || in_.take("&") || in_.take("-")) {
    }
    in_.skip_blanks();
    const std::string target = text_of(read_word(in_, environment_));
    if (opens_document) document_end_ = target;
  }

  void skip_here_document() {
    while (!document_end_.empty() && !in_.at_end()) {
      std::string line;
      while (!in_.at_end() && !in_.take("\n")) line += in_.take().c;
      if (trim(line) == document_end_) document_end_.clear();
    }
  }

  // Returns whether the word belongs to the shell's grammar.
  bool follow_keyword(const std::string& word) {
    if (matches(word, "if for while until case {")) ++environment_.blocks;
    if (matches(word, "fi done esac }")) environment_.blocks = std::max(0, environment_.blocks - 1);
    if (word == "for") {
      in_.skip_blanks();
      environment_.assign(in_.take_name(), {}, in_.last());
    }
    return matches(word, "if for while until case then elif else do fi done esac { } !");
  }

  void read_command() {
    std::vector<Glyphs> words;
    std::vector<Assignment> assigned;
    const auto starts_with = [&](const char* names) { return !words.empty() && matches(text_of(words[0]), names); };
    bool declares = false;
    for (in_.skip_blanks(); !in_.at_end() && !in_.at_one_of("\n;&|()"); in_.skip_blanks()) {
      if (std::isdigit(static_cast<unsigned char>(in_.peek())) != 0 && in_.peek(1) == '>') in_.take();
      if (in_.peek() == '<' || in_.peek() == '>') {
        skip_redirection();
      } else if (auto next = words.empty() || declares ? read_assignment(in_, environment_) : std::nullopt) {
        assigned.push_back(std::move(*next));
      } else {
        const bool is_first = words.empty();
        for (Glyphs& word : split_words(read_word(in_, environment_), false)) words.push_back(std::move(word));
        if (is_first && words.size() == 1 && follow_keyword(text_of(words[0]))) words.clear();
        if (is_first) declares = starts_with("export declare readonly local ENV");
      }
    }
    if (words.empty() || declares) {
      for (auto& [name, variable] : assigned) environment_.assign(name, variable.value, variable.start);
    }
    declares || starts_with("unset set read") ? declare(words, assigned) : run(words, assigned);
    environment_.is_guarded =
        in_.take("||") ||
        (in_.take("&&") && (environment_.is_guarded || starts_with("[ [[ test grep command which type cmp diff ls")));
    if (in_.take("\n")) return skip_here_document();
    if (in_.take("(")) return enter_subshell();
    if (in_.take(")")) return leave_subshell();
    if (in_.at_one_of(";&|")) in_.take();
  }

  void enter_subshell() {
    for (const auto& [name, variable] : environment_.variables) in_.spend(1 + variable.value.size(), in_.last());
    outer_variables_.push_back(environment_.variables);
  }

  // A pattern of a `case` ends in a closing bracket too, with no subshell open.
  void leave_subshell() {
    if (outer_variables_.empty()) return;
    environment_.variables = std::move(outer_variables_.back());
    outer_variables_.pop_back();
  }

  void declare(const std::vector<Glyphs>& words, const std::vector<Assignment>& assigned) {
    const std::string builtin = text_of(words[0]);
    bool exports = matches(builtin, "export ENV");
    if (builtin == "ENV" && words.size() > 1)
      throw in_.error(words[1][0], "podsim reads a Dockerfile's ENV only with `=`", "write it as NAME=value");
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string word = text_of(words[i]);
      if (builtin == "set" && word.starts_with('-') && word.find('a') != std::string::npos)
        environment_.exports_all = true;
      if (builtin == "declare" && word == "-x") exports = true;
      if (builtin == "unset" && environment_.is_certain()) environment_.variables.erase(word);
      if ((builtin == "unset" && environment_.variables.contains(word)) ||
          (builtin == "read" && !word.starts_with('-')))
        environment_.assign(word, unknown(word, words[i][0]), words[i][0]);
      if (exports && environment_.variables.contains(word)) environment_.variables[word].is_exported = true;
    }
    for (const auto& [name, variable] : assigned) environment_.variables[name].is_exported |= exports;
  }

  ShellVariable shown(const std::string& name, const Variable& variable) const {
    ShellVariable result{.name = name, .place = in_.place_of(variable.start), .is_exported = variable.is_exported};
    for (const Glyphs& word : split_words(variable.value, true)) result.words.push_back(word_of(word, in_));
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
      if (matches(before, "-e --env") && environment_.variables.contains(text))
        passed[text] = environment_.variables.at(text);
      before = text;
    }
    return passed;
  }

  void run(const std::vector<Glyphs>& words, const std::vector<Assignment>& assigned) {
    const bool is_in_container =
        std::ranges::any_of(words, [](const Glyphs& word) { return matches(text_of(word), "docker podman"); });
    const auto visible = [&](bool is_inherited) {
      Variables all = passed_on(words);
      for (const auto& [name, variable] : assigned)
        all.try_emplace(name, Variable{variable.value, variable.start, true});
      if (is_inherited && !is_in_container) all.insert(environment_.variables.begin(), environment_.variables.end());
      for (const auto& [name, variable] : all) in_.spend(1 + variable.value.size(), variable.start);
      return all;
    };
    ShellCommand command{.variables = [&] {
      std::vector<ShellVariable> all;
      for (const auto& [name, variable] : visible(true)) all.push_back(shown(name, variable));
      return all;
    }};
    for (const auto& [name, variable] : assigned) command.assigned.push_back(shown(name, variable));
    for (const Glyphs& word : words) command.words.push_back(word_of(word, in_));
    if (!words.empty() && matches(command.words[0].text, "echo printf pkill pgrep grep"))
      return;  // These run no trainer.
    if (!words.empty() || !assigned.empty()) visit_(command);

    // A launcher's `--command` runs on other machines, which know none of this shell's variables.
    constexpr std::string_view kJoined = "--command=";
    for (std::size_t i = 1; i < words.size(); ++i) {
      const std::string& before = command.words[i - 1].text;
      const bool is_joined = command.words[i].text.starts_with(kJoined);
      const bool is_local = i > 1 && matches(before, "-c -lc -ec") && command.words[i - 2].text.ends_with("sh");
      if (!is_joined && !is_local && before != "--command") continue;
      Variables own = visible(is_local);
      std::erase_if(own, [](const auto& variable) { return !variable.second.is_exported; });
      Glyphs script(words[i].begin() + (is_joined ? std::ssize(kJoined) : 0), words[i].end());
      in_.spend(script.size(), words[i][0]);
      in_.nested(words[i][0], [&] { ShellReader(in_.inner(std::move(script)), std::move(own), visit_).read(); });
    }
  }

  Scanner in_;
  Environment environment_;
  const Visit& visit_;
  std::vector<Variables> outer_variables_;  // Of the shells round the subshells that are open.
  std::string document_end_;
};

}  // namespace
}  // namespace shell

void read_shell(const std::string& text, const std::string& file,
                const std::function<void(const ShellCommand&)>& visit) {
  if (text.size() > kLargestScript)
    throw InputError(SourceLocation{file}, "a launch may have at most " + format_bytes(kLargestScript),
                     "give only its command");
  const std::string script = replace_all(printable_lines(text), "```", "###");  // Markdown's fences become comments.
  shell::Source source{std::make_shared<const std::string>(file)};
  shell::ShellReader({shell::glyphs_of(script), source}, {}, visit).read();
}

}  // namespace podsim
