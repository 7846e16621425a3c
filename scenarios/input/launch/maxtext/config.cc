#include "scenarios/input/launch/maxtext/config.h"

#include <fmt/format.h>

#include <filesystem>

#include "engine/base/text.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/launch/maxtext/model.h"
#include "scenarios/input/unused_values.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

bool are_equal(const Document& a, const Document& b) {
  const auto plain = [](const Document& value) {
    std::string text = replace_all(lower_case(value.to_yaml()), "_", "");
    while (text.find('.') != std::string::npos && (text.ends_with('0') || text.ends_with('.'))) text.pop_back();
    return text;
  };
  return plain(a) == plain(b) || (is_off(a) && is_off(b));
}

bool has_its_default(const Document& value) {
  if (value.key == "gradient_clipping_threshold") return !is_off(value);  // Any threshold needs the same norm.
  const Document* usual = maxtext_facts("defaults").find(value.key);
  if (usual == nullptr) usual = maxtext_facts("unmodelled").find(value.key);
  return usual == nullptr ? is_off(value) : are_equal(*usual, value);
}

// The key that an unknown one is a slip for, if any.
const Document* key_meant_by(const Document& value) {
  if (is_from_base_yml(value) || is_used_maxtext_key(value.key)) return nullptr;
  for (const Document& known : maxtext_facts("defaults").items) {
    if (edit_distance(spelling_key(value.key), spelling_key(known.key)) == 1) return &known;
  }
  return nullptr;
}

class ConfigReader {
 public:
  ConfigReader(InputFiles& files, Notices& notices)
      : files_(files), notices_(notices), config_{.rules = MaxTextRules(notices)} {}

  // `role` is the map of keys that go before all others, as those of a student or a teacher do.
  MaxTextConfig read(const std::string& path, Document settings, const std::string& role) {
    const auto is_of_rl = [](const Document& key) { return key.key.starts_with("rl."); };
    const Document* built_in =
        built_in_config(path.empty() && std::ranges::any_of(settings.items, is_of_rl) ? "rl.yml" : path);
    if (path.empty() || (built_in != nullptr && !files_.has(path))) {
      folders_.emplace_back();
      if (built_in != nullptr) config_.keys.add(*built_in);
    } else {
      within("path", [&] { add_file(fs::path(path).lexically_normal(), 0); });
    }
    config_.keys.add(settings);
    for (const Document* key : config_.keys.unread()) {
      if (!matches(key->key, "student_overrides.* teacher_overrides.*")) continue;
      config_.keys.mark_read(key->key);
      config_.has_teacher = config_.has_teacher || key->key.starts_with("teacher");
      if (!key->key.starts_with(role)) continue;
      const std::string name = key->key.substr(role.size() + 1);
      const auto is_replaced = [&](const Document& other) { return other.key == name && other.text != key->text; };
      notices_.no_effect(std::ranges::any_of(settings.items, is_replaced), name, "beside `" + key->key + "`");
      std::erase_if(settings.items, [&](const Document& other) { return other.key == name; });
      settings.items.emplace_back(*key).key = name;
    }
    config_.keys.add(settings);
    config_.keys.add_defaults(maxtext_facts("defaults"));

    read_model(settings);
    return std::move(config_);
  }

 private:
  Document read_keys_in(const std::string& name) {
    Document keys = files_.read_document(name);
    if (keys.kind != Document::Kind::kMap)
      throw keys.error("this is no config of MaxText's", "write a line such as `model_name: llama3.1-8b` for each key");
    keys = with_dotted_keys(std::move(keys));
    refuse_joined_keys(keys);
    return keys;
  }

  // MaxText looks beside the file, and then in its folder of configs. That is taken to be the nearest with a base.yml.
  std::optional<fs::path> find_base(const fs::path& file, const std::string& base) {
    const auto is_there = [&](const fs::path& path) { return path.lexically_normal() != file && files_.has(path); };
    if (is_there(file.parent_path() / base)) return file.parent_path() / base;
    constexpr int kHighest = 4;
    fs::path folder = file.parent_path();
    for (int up = 0; up < kHighest; ++up) {
      folder /= "..";
      if (files_.has(folder / "base.yml") && is_there(folder / base)) return folder / base;
    }
    if (built_in_config(base) != nullptr) return std::nullopt;
    return file.parent_path() / base;
  }

  void add_file(const fs::path& name, int depth) {
    constexpr int kDeepest = 16;
    const Document keys = read_keys_in(name);
    folders_.push_back(name.parent_path());
    if (const Document* base = keys.find("base_config"); base != nullptr && !is_off(*base)) {
      if (depth == kDeepest) throw base->error("these configs are each other's base", "end the chain at base.yml");
      if (const auto parent = find_base(name, base->text)) {
        placed_in(*base, [&] { add_file(parent->lexically_normal(), depth + 1); });
      } else {
        config_.keys.add(*built_in_config(base->text));
      }
    }
    config_.keys.add(keys);
    config_.rules.add_config(keys);
  }

  // A file beside the configs goes before what podsim knows of that name.
  MaxTextModel find_model_file(const std::string& name) {
    placed_in(*config_.keys.find("model_name"), [&] { refuse_unknown_model(name); });
    for (const fs::path& folder : folders_) {
      for (const char* place : {"models", "../models", "models/deprecated"}) {
        const std::string file = (folder / place / (name + ".yml")).lexically_normal();
        if (files_.has(file)) return {.keys = read_keys_in(file)};
      }
    }
    return placed_in(*config_.keys.find("model_name"), [&] { return find_maxtext_model(name); });
  }

  void check_overrides(const Document& of_model, const Document& settings, const std::string& name) {
    ConfigKeys& keys = config_.keys;
    const bool may_override = keys.flag("override_model_config");
    for (const Document& own : of_model.items) {
      const Document* set = settings.find(own.key);
      if (set != nullptr && !may_override && !are_equal(*set, own)) {
        throw set->error(fmt::format("`{}` is also set by the model {}", own.key, name),
                         "as MaxText asks, add override_model_config: true");
      }
      if (set != nullptr || !keys.is_given(own.key)) continue;
      const Document& given = *keys.find(own.key);
      notices_.no_effect(!is_from_base_yml(given) && !are_equal(given, own) && !has_its_default(given), own.key,
                         "in the config, since MaxText lets the model's own go first");
    }
  }

  void read_model(const Document& settings) {
    ConfigKeys& keys = config_.keys;
    const std::string name = replace_all(keys.word("model_name"), "-instruct", "");
    const MaxTextModel file = name.empty() || name == "default" ? MaxTextModel() : find_model_file(name);
    check_overrides(file.keys, settings, name);
    keys.add(file.keys);
    keys.add(settings);
    keys.mark_read("base_config model_name override_model_config");
    config_.rules.add_changes(file.keys);
    config_.rules.add_changes(settings);
    config_.model = read_maxtext_model(keys);
    if (file.preset && has_shape_of(config_.model, *file.preset)) config_.preset = file.preset;
    config_.model.set_name(name.empty() ? "default" : name);
  }

  InputFiles& files_;
  Notices& notices_;
  MaxTextConfig config_;
  std::vector<fs::path> folders_;  // Of the configs in the chain.
};

}  // namespace

MaxTextConfig read_maxtext_config(const std::string& path, const Document& settings, InputFiles& files,
                                  Notices& notices) {
  return ConfigReader(files, notices).read(path, settings, "student_overrides");
}

// MaxText gives the teacher the config's keys and its own, but not those of the command line.
MaxTextConfig read_teachers_config(const std::string& path, Document settings, InputFiles& files, Notices& notices) {
  std::erase_if(settings.items, [](const Document& key) { return !key.key.starts_with("teacher_overrides."); });
  Notices unheard;
  MaxTextConfig config = ConfigReader(files, unheard).read(path, std::move(settings), "teacher_overrides");
  for (const Document* key : config.keys.unread()) {
    const std::string own = "teacher_overrides." + key->key;
    notices.no_effect(config.keys.is_given(own) && !is_harmless_maxtext_key(key->key), own,
                      "in podsim, whose teacher has the student's settings");
  }
  return config;
}

void warn_of_unread(const ConfigKeys& keys, Notices& notices) {
  for (const Document* value : keys.unread()) {
    const Document* meant = key_meant_by(*value);
    if ((has_its_default(*value) && meant == nullptr) || is_harmless_maxtext_key(value->key) ||
        matches(value->key, "student_overrides.* teacher_overrides.*"))
      continue;
    notices.warn("ignored_key",
                 fmt::format("podsim ignores the MaxText key `{}`, which may change the cost{}", printable(value->key),
                             meant != nullptr ? fmt::format("; did you mean `{}`?", meant->key) : ""));
  }
}

}  // namespace podsim
