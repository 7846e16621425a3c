#include "scenarios/input/launch/vllm/command_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/launch/script_text.h"
#include "scenarios/input/launch/vllm/facts.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim::vllm {
namespace {

bool is_flag(const ShellWord& word) {
  return word.text.starts_with('-') && word.text.size() > 1 && !to_integer(word.text) &&
         (word.unknown.empty() || word.known_start > 0);
}

// Flags take - or _, and the keys after a dot keep theirs.
std::string flag_name(std::string_view word) {
  const std::string_view name = word.substr(word.starts_with("--") ? 2 : 1);
  const std::size_t dot = std::min(name.find('.'), name.size());
  const std::string own = replace_all(std::string(name.substr(0, dot)), "_", "-");
  const Document* full = word.starts_with("--") ? nullptr : facts("short").find(own);
  return (full != nullptr ? full->text : own) + std::string(name.substr(dot));
}

Document value_of(const ShellWord& word, const std::string& what) {
  if (!word.unknown.empty()) throw unknown_error(word, what);
  return Document::scalar(word.text, word.place);
}

}  // namespace

CommandLine::CommandLine(std::span<const ShellWord> arguments, std::vector<ShellVariable> variables,
                         Document::Place place)
    : variables_(std::move(variables)), place_(std::move(place)) {
  bool takes_list = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    ShellWord word = arguments[i];
    if (!is_flag(word)) {
      const bool is_model = !flags_.contains("model");
      if (is_model && !takes_list) flags_["model"] = {word};
      if (!is_model && !word.unknown.empty()) throw unknown_error(word, "an argument");
      if (is_model || takes_list) continue;
      throw InputError(word.place.location(), "this argument belongs to no flag", "quote a value that has blanks");
    }
    const std::size_t equals = word.text.find('=');
    if (!word.unknown.empty() && equals >= word.known_start) throw unknown_error(word, "a flag");
    std::string name = flag_name(std::string_view(word.text).substr(0, equals));
    const bool is_switch = matches(name, facts("switches").text);
    if (equals != std::string::npos) {
      word.text.erase(0, equals + 1);
    } else if (is_switch || i + 1 == arguments.size() || is_flag(arguments[i + 1])) {
      word.text = !is_switch ? "" : name.starts_with("no-") ? "false" : "true";
      if (name.starts_with("no-")) name.erase(0, 3);
    } else {
      word = arguments[++i];
    }
    takes_list = matches(name, facts("lists").text);
    if (takes_list && flags_.contains(name)) word.text = flags_[name].value.text + ' ' + word.text;
    while (name == "goodput" && i + 1 < arguments.size() && !is_flag(arguments[i + 1]))
      word.text += ' ' + value_of(arguments[++i], "--goodput").text;
    flags_[name] = {std::move(word)};
  }
}

std::optional<Document> CommandLine::take(const std::string& flag) {
  const auto found = flags_.find(flag);
  if (found == flags_.end()) return std::nullopt;
  found->second.is_taken = true;
  Document value = value_of(found->second.value, "--" + flag);
  if (value.text.empty()) throw value.error(fmt::format("--{} has no value", flag), "give one, or leave it out");
  return value;
}

std::optional<bool> CommandLine::take_switch(const std::string& flag) {
  const std::optional<Document> value = take(flag);
  return value ? std::optional(!is_off(*value)) : std::nullopt;
}

std::optional<std::int64_t> CommandLine::take_count(const std::string& flag) {
  const std::optional<Document> value = take(flag);
  if (!value) return std::nullopt;
  const std::map<char, std::int64_t> units = {{'k', 1000}, {'K', 1 << 10}, {'m', 1'000'000}, {'M', 1 << 20}};
  const auto unit = units.find(value->text.back());
  const auto count = to_integer(value->text.substr(0, value->text.size() - (unit != units.end() ? 1 : 0)));
  const std::int64_t times = unit != units.end() ? unit->second : 1;
  if (!count || *count < 1 || *count > INT32_MAX / times)
    throw value->error(fmt::format("--{} is {}", flag, in_quotes(value->text)), "give a whole number from 1 up");
  return *count * times;
}

Document CommandLine::take_json(const std::string& flag) {
  Document whole;
  for (auto own = flags_.lower_bound(flag); own != flags_.end() && own->first.starts_with(flag); ++own) {
    const bool is_key = own->first.starts_with(flag + '.');
    if (!is_key && own->first != flag) continue;
    const Document text = take(own->first).value_or(Document());
    Document value;
    try {
      value = parse_argument(text.text, "");
    } catch (const InputError&) {
      value = text;
    }
    if (!is_key && value.kind != Document::Kind::kMap)
      throw text.error(fmt::format("--{} is no JSON object", flag), "write it as in '{\"key\": 1}', in single quotes");
    place_at(text.place, value);
    if (whole.kind == Document::Kind::kNull) whole = {.kind = Document::Kind::kMap, .place = text.place};
    if (is_key) {
      whole.set(own->first.substr(flag.size() + 1), std::move(value));
    } else {
      whole = std::move(value);
    }
  }
  return whole;
}

const ShellVariable* CommandLine::find_variable(std::string_view name) const {
  const auto found = std::ranges::find(variables_, name, &ShellVariable::name);
  return found != variables_.end() ? &*found : nullptr;
}

std::optional<Document> CommandLine::variable(const std::string& name) const {
  const ShellVariable* found = find_variable(name);
  if (found == nullptr || !found->is_exported || found->words.empty()) return std::nullopt;
  return value_of(found->words.front(), name);
}

void CommandLine::warn_of_rest(std::string_view harmless, Notices& notices) const {
  std::vector<std::string> names;
  for (const auto& [name, flag] : flags_) {
    if (!flag.is_taken && !matches(name, harmless)) names.push_back("--" + printable(name));
  }
  for (const ShellVariable& one : variables_) {
    const bool is_on = one.is_exported && !one.words.empty() && !matches(lower_case(one.words[0].text), "0 false");
    if (is_on && matches(one.name, facts("unmodelled_variables").text)) names.push_back(one.name);
  }
  if (!names.empty())
    notices.warn("ignored_flag", "podsim ignores these settings of vLLM's, which may change the cost: " + join(names));
}

InputError CommandLine::error(const std::string& flag, const std::string& problem, std::string hint) const {
  const auto found = flags_.find(flag);
  return {(found != flags_.end() ? found->second.value.place : place_).location(), problem, std::move(hint)};
}

}  // namespace podsim::vllm
