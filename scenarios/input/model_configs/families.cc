#include "scenarios/input/model_configs/families.h"

#include <fmt/format.h>

#include "engine/base/text.h"

namespace podsim {
namespace {

// "qwen3_vl_text" and "Qwen3VLForConditionalGeneration" both give that of qwen3_vl.
std::string family_key(std::string_view name) {
  for (const std::string_view suffix : {"For", "LMHead", "Model"}) name = name.substr(0, name.find(suffix));
  const std::string key = spelling_key(name);
  return key.ends_with("text") ? key.substr(0, key.size() - 4) : key;
}

const Document* text_model_in(const Document* config) {
  for (const char* part : {"thinker_config", "text_config", "llm_config", "language_config"}) {
    if (const Document* inner = config->find(part); inner != nullptr && !inner->items.empty()) config = inner;
  }
  return config;
}

std::vector<const Document*> names_in(const Document& config) {
  std::vector<const Document*> names;
  if (const Document* type = config.find("model_type"); type != nullptr && !type->text.empty()) names.push_back(type);
  for (const Document& name : config.nearest("architectures").items) {
    if (name.key.empty()) names.push_back(&name);
  }
  return names;
}

}  // namespace

const Document& hugging_face_facts(std::string_view part) {
  static const Document all = parse_embedded_document({
#include "scenarios/input/model_configs/hugging_face.inc"
  });
  return *all.find(part);
}

TextConfig::TextConfig(const Document& whole) : whole_(whole), own_(text_model_in(&whole)) {
  std::vector<const Document*> names = names_in(*own_);
  const bool is_named = !names.empty();
  if (is_nested()) std::ranges::copy(names_in(whole), std::back_inserter(names));
  for (const Document* name : names) {
    const Document* wrapped = is_named ? nullptr : hugging_face_facts("wrappers").find(name->text);
    if (choose_family(wrapped != nullptr ? wrapped->text : name->text)) return;
  }
  const std::string way_out = "for another architecture, leave out `model` and give its sizes under `override`";
  if (names.empty())
    throw own_->error("this config has no `model_type`",
                      "name the checkpoint's config.json or its folder\n  " + way_out);
  std::vector<std::string> types;
  for (const Document& family : hugging_face_facts("families").items) {
    for (const std::string_view type : split(family.find("types")->text, ' ')) types.emplace_back(type);
  }
  throw names.front()->error(fmt::format("podsim does not know the architecture {}", in_quotes(names.front()->text)),
                             suggest(names.front()->text, types) + "\n  " + way_out);
}

bool TextConfig::choose_family(std::string_view name) {
  for (const Document& family : hugging_face_facts("families").items) {
    for (const std::string_view type : split(family.find("types")->text, ' ')) {
      if (family_key(type) != family_key(name)) continue;
      family_ = &family;
      class_ = hugging_face_facts("classes").find(type);
      aliases_ = hugging_face_facts("aliases").find(type);
      return true;
    }
  }
  return false;
}

std::string TextConfig::name_in_class(const std::string& key) const {
  const Document* name = aliases_ != nullptr ? aliases_->find(key) : nullptr;
  return name != nullptr ? name->text : key;
}

bool TextConfig::class_reads(std::string_view key) const {
  return matches(key, hugging_face_facts("read_by_all").text) ||
         (class_ != nullptr && class_->find(name_in_class(std::string(key))) != nullptr);
}

const Document* TextConfig::default_of(std::string_view key) const {
  const Document* value = class_ != nullptr ? class_->find(key) : nullptr;
  return value != nullptr && value->kind != Document::Kind::kNull ? value : nullptr;
}

// A checkpoint's own code may use synonyms of the class's keys, so without `as_its_class` any key of the config
// overrides any default.
ConfigKeys TextConfig::keys(bool as_its_class) const {
  Document defaults;
  if (class_ != nullptr) defaults.items = class_->items;
  std::erase_if(defaults.items, [](const Document& value) { return value.kind == Document::Kind::kNull; });
  Document renamed;
  Document given;
  for (const Document& value : own_->items) {
    if (as_its_class && !class_reads(value.key)) continue;
    const std::string name = name_in_class(value.key);
    (name == value.key ? given : renamed).items.emplace_back(value).key = name;
  }
  // LLaVA ties the head if either config does.
  if (const Document* tied = whole_.find("tie_word_embeddings");
      tied != nullptr && !(is_off(*tied) && whole_.nearest("model_type").text.starts_with("llava")))
    given.items.push_back(*tied);
  ConfigKeys keys;
  as_its_class ? keys.add(defaults) : keys.add_defaults(defaults);
  keys.add(renamed);
  keys.add(given);
  if (const Document* derived = family_->find("defaults")) keys.add_defaults(*derived);
  return keys;
}

}  // namespace podsim
