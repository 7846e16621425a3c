#include "scenarios/input/launch/launch.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "engine/base/text.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/launch/script_text.h"
#include "scenarios/input/launch/shell.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {
namespace {

constexpr std::string_view kReleaseVariable = "MAXTEXT_RELEASE";

// As in "maxtext.trainers.pre_train.train", if the word is a module or a script of MaxText's.
std::string module_at(const std::vector<ShellWord>& words, std::size_t index) {
  std::string name = lower_case(words[index].text);
  if (name.ends_with(".py")) {
    name = replace_all(name.substr(0, name.size() - 3), "/", ".");
  } else if (index == 0 || words[index - 1].text != "-m") {
    return "";
  }
  const std::size_t start = name.rfind("maxtext.");
  return start == std::string::npos ? "" : name.substr(start);
}

const Document* config_of_trainer(const std::string& module) {
  return maxtext_facts("post_trainers").find(module.substr(module.rfind('.') + 1));
}

class LaunchReader {
 public:
  explicit LaunchReader(Notices& notices) : notices_(notices) {}

  void visit(const ShellCommand& command) {
    if (is_found_) refuse_loose_keys(command);
    if (!command.words.empty() && matches(command.words[0].text, "source .") && !is_found_) sources_a_file_ = true;
    if (!is_found_) read_launcher(command.words);
    for (std::size_t index = 0; index < command.words.size(); ++index) {
      const std::string module = module_at(command.words, index);
      if (module.empty()) continue;
      if (!command.words[index].unknown.empty() && command.words[index].known_end < module.size())
        throw unknown_error(command.words[index], "the trainer");
      if (matches(module, "*.train *.train_compile *.train_sft *.train_sft_native *.sft_trainer") ||
          config_of_trainer(module) != nullptr)
        return read_training(command, index, module);
      if (!other_) other_ = command.words[index];
    }
  }

  Launch finish(const std::string& file) {
    if (is_found_) return std::move(launch_);
    if (other_) {
      throw InputError(other_->place.location(), fmt::format("podsim cannot model {}", in_quotes(other_->text)),
                       "it reads MaxText's train, train_sft, train_dpo, train_distill and train_rl");
    }
    throw InputError(SourceLocation{file}, "this text starts neither MaxText's training nor vLLM's server",
                     "paste the line with `python3 -m maxtext.trainers.pre_train.train` or `vllm serve`, and those "
                     "that set its variables");
  }

 private:
  void read_launcher(const std::vector<ShellWord>& words) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::size_t equals = words[i].text.find('=');
      const std::string flag = words[i].text.substr(0, equals);
      if (!matches(flag, "--tpu-type --device-type --num-slices")) continue;
      const ShellWord& value = words[equals == std::string::npos && i + 1 < words.size() ? i + 1 : i];
      if (!value.unknown.empty()) continue;
      Document& asked = flag == "--num-slices" ? launch_.slices : launch_.slice;
      asked = Document::scalar(value.text.substr(value.text.find('=') + 1), value.place);
    }
  }

  // A missing backslash, or a comment among the lines, ends a command early. The shell would then drop the other keys.
  static void refuse_loose_keys(const ShellCommand& command) {
    const auto refuse = [](const std::string& key, const Document::Place& place) {
      if (key != lower_case(key) || !is_used_maxtext_key(key)) return;
      throw InputError(
          place.location(), fmt::format("`{}` is not part of the training command above", key),
          "end each of its lines but the last with a backslash, and put no comment or blank line among them");
    };
    for (const ShellVariable& variable : command.assigned) refuse(variable.name, variable.place);
    if (!command.words.empty() && command.words[0].text.find('=') != std::string::npos)
      refuse(command.words[0].text.substr(0, command.words[0].text.find('=')), command.words[0].place);
  }

  void read_training(const ShellCommand& command, std::size_t index, const std::string& module) {
    const ShellWord& trainer = command.words[index];
    if (std::exchange(is_found_, true))
      throw InputError(trainer.place.location(), "this is a second training command", "keep the one to predict");
    launch_.fine_tunes = matches(module, "*.train_sft *.sft_trainer");
    launch_.flags.place = trainer.place;
    for (const ShellVariable& variable : command.variables()) read_variable(variable);
    if (sources_a_file_)
      notices_.warn("sourced_file", "podsim does not read the file that the launch sources, which may set XLA's flags");
    const Document of_variables = launch_.keys;
    for (++index; index < command.words.size(); ++index) read_argument(command.words[index]);
    for (const Document& key : launch_.keys.items | std::views::drop(of_variables.items.size())) {
      if (of_variables.find(key.key) == nullptr) continue;
      notices_.warn(
          "maxtext_would_refuse",
          fmt::format("this run would not start: `{}` is given both as a variable and as a key", printable(key.key)));
    }
    if (const Document* usual = config_of_trainer(module)) {
      launch_.post_trainer = module;
      if (launch_.config.kind == Document::Kind::kNull) launch_.config = Document::scalar(usual->text, trainer.place);
    }
    if (!module.ends_with("train_rl")) {
      std::erase_if(launch_.keys.items, [&](const Document& key) {
        notices_.no_effect(key.key.starts_with("rl."), key.key, "outside `train_rl`");
        return key.key.starts_with("rl.");
      });
    }
    const Document* adapts = launch_.keys.find("lora.enable_lora");
    if (adapts != nullptr && !is_off(*adapts) && !launch_.fine_tunes && !module.ends_with("train_distill"))
      notices_.warn("maxtext_would_refuse",
                    "only MaxText's `train_sft` adds LoRA's adapters, and this trainer would not");
  }

  void read_variable(const ShellVariable& variable) {
    if (variable.name == kReleaseVariable && !variable.words.empty()) {
      launch_.release = Document::scalar(variable.words[0].text, variable.place);
    } else if (variable.name == kFlagsVariable) {
      launch_.flags = xla_flags_in(variable, notices_);
    } else if (variable.is_exported && variable.name.starts_with("M_") && variable.words.size() == 1) {
      read_key(lower_case(variable.name.substr(2)), variable.words[0].text, variable.words[0]);
    }
  }

  void add_flags(const std::string& flags) { (launch_.flags.text += launch_.flags.text.empty() ? "" : " ") += flags; }

  void read_argument(const ShellWord& word) {
    const std::size_t equals = word.text.find('=');
    if (equals < word.known_start) return read_key(word.text.substr(0, equals), word.text.substr(equals + 1), word);
    if (launch_.config.kind == Document::Kind::kNull && matches(word.text, "*.yml *.yaml")) {
      const std::string known = word.text.substr(word.text.size() - word.known_end);
      if (!word.unknown.empty() && built_in_config(known) == nullptr) throw unknown_error(word, "the config file");
      launch_.config = Document::scalar(known, word.place);
      return;
    }
    if (!word.unknown.empty()) throw unknown_error(word, "an argument");
    throw InputError(word.place.location(), "this argument is neither a config file nor `key=value`",
                     "write no blanks round `=`, and quote a value that has any");
  }

  void read_key(const std::string& key, const std::string& text, const ShellWord& word) {
    if (is_harmless_maxtext_key(key)) return launch_.other_keys.push_back(key);
    if (!word.unknown.empty()) throw unknown_error(word, fmt::format("`{}`", key));
    if (key == "compile_xla_flags") return add_flags(text);
    Document value = Document::scalar(text);
    if (is_used_maxtext_key(key) && text.starts_with('[')) {
      try {
        value = parse_argument(text, "");
      } catch (const InputError&) {
        throw InputError(word.place.location(), fmt::format("`{}` is no valid list", key), "write it as in '[a, b]'");
      }
    } else if (text.size() > 1 && (text.front() == '\'' || text.front() == '"') && text.back() == text.front()) {
      value.text = text.substr(1, text.size() - 2);
    }
    place_at(word.place, value);
    value.key = key;
    launch_.keys.items.push_back(std::move(value));
  }

  Notices& notices_;
  Launch launch_;
  bool is_found_ = false;
  bool sources_a_file_ = false;
  std::optional<ShellWord> other_;  // The first module of MaxText's that is no trainer that podsim knows.
};

std::string trainer_of(const Launch& launch) {
  if (!launch.post_trainer.empty()) return "python3 -m " + shell_quoted(launch.post_trainer);
  return launch.fine_tunes ? "python3 -m maxtext.trainers.post_train.sft.train_sft"
                           : "python3 -m maxtext.trainers.pre_train.train";
}

std::string argument_of(const Document& key) { return shell_quoted(key.key + '=' + key.to_text()); }

}  // namespace

Launch read_launch(const std::string& script, const std::string& file, Notices& notices) {
  LaunchReader reader(notices);
  read_shell(script, file, [&](const ShellCommand& command) { reader.visit(command); });
  Launch launch = reader.finish(file);
  // As on any command line, the last value of a key counts.
  std::set<std::string> later;
  std::vector<Document>& keys = launch.keys.items;
  std::ranges::reverse(keys);
  std::erase_if(keys, [&](const Document& key) { return !later.insert(spelling_key(key.key)).second; });
  std::ranges::reverse(keys);
  return launch;
}

std::string launch_script(const Launch& launch, const std::string& remark) {
  std::string text = "#!/usr/bin/env bash\n" + as_comment(remark) +
                     as_comment("Run it on every host. Its arguments go on to MaxText, as in `dataset_type=grain`.");
  if (launch.release.kind != Document::Kind::kNull)
    text += fmt::format("{}={}  # An earlier one would run another step.\n", kReleaseVariable, launch.release.text);
  text += fmt::format("export {}=\"{}\"\n", kFlagsVariable, replace_all(launch.flags.text, " ", " \\\n  "));
  text += fmt::format("{} src/maxtext/configs/{} \\\n  run_name=podsim \\\n", trainer_of(launch), launch.config.text);
  for (const Document& key : launch.keys.items) text += fmt::format("  {} \\\n", argument_of(key));
  return text + "  \"$@\"\n";
}

std::string launch_config(const Launch& launch, const std::string& remark) {
  std::string text = as_comment(remark) +
                     as_comment(fmt::format("Give it to `{}`, with these flags:", trainer_of(launch))) +
                     as_comment(fmt::format("{}=\"{}\"", kFlagsVariable, launch.flags.text));
  if (launch.release.kind != Document::Kind::kNull)
    text += as_comment(fmt::format("It needs MaxText {} or later.", launch.release.text));
  Document nested{.kind = Document::Kind::kMap};
  nested.set("base_config", launch.config);
  for (const Document& key : launch.keys.items) nested.set(key.key, key);
  for (const Document& key : nested.items) text += fmt::format("{}: {}\n", key.key, key.to_yaml());
  return text;
}

std::string launch_in_short(const Launch& launch) {
  std::vector<std::string> words;
  if (launch.release.kind != Document::Kind::kNull)
    words.push_back(fmt::format("{}={}", kReleaseVariable, shell_quoted(launch.release.text)));
  if (!launch.flags.text.empty())
    words.push_back(fmt::format("{}={}", kFlagsVariable, shell_quoted(launch.flags.text)));
  words.push_back(trainer_of(launch));
  if (launch.config.kind != Document::Kind::kNull) words.push_back(shell_quoted(launch.config.text));
  for (const Document& key : launch.keys.items) {
    if (is_used_maxtext_key(key.key)) words.push_back(argument_of(key));
  }
  return join(words, " ");
}

}  // namespace podsim
