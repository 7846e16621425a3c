#include "scenarios/input/unused_values.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "scenarios/input/launch/launch.h"
#include "scenarios/input/launch/maxtext/facts.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/schema_walk.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

void withhold(Document& value) { value = {.kind = Document::Kind::kScalar, .text = kWithheld, .key = value.key}; }

bool is_joined_key(std::string_view key) { return key.find_first_of("=: \t\n") != std::string_view::npos; }

// Each key that podsim uses takes a word, a number or a list of them. Only `base_config`, a path, may have blanks.
bool runs_on(const Document& value, std::string_view key) {
  if (value.kind == Document::Kind::kMap) return !value.items.empty();
  if (value.kind == Document::Kind::kList)
    return std::ranges::any_of(value.items, [&](const Document& item) { return runs_on(item, key); });
  if (spelling_key(key) == spelling_key("base_config")) return value.text.find('=') != std::string::npos;
  const std::string text = replace_all(std::string(trim(value.text)), ", ", ",");
  return is_joined_key(text) && std::ranges::any_of(text, [](unsigned char c) { return std::isalpha(c) != 0; });
}

bool is_shown(std::string_view key) { return !is_joined_key(key) && is_used_maxtext_key(key); }

// A script may set any secret, so only what podsim reads of it is shown.
void withhold_in_command(Document& command) {
  try {
    Notices unheard;
    command = {.kind = Document::Kind::kScalar,
               .text = launch_in_short(read_launch(command.text, "", unheard)),
               .key = command.key};
  } catch (const InputError&) {
    withhold(command);
  }
}

void withhold_at(const PathEnd& end, Document& value) {
  if (end.field == LaunchWorkload::descriptor()->FindFieldByName("command")) return withhold_in_command(value);
  const bool is_maxtext = end.field != nullptr && end.field->is_map() && end.owner == MaxTextWorkload::descriptor();
  if (end.field == nullptr ||
      (is_maxtext && !end.map_key.empty() && (!is_shown(end.map_key) || runs_on(value, end.map_key))))
    return withhold(value);
  if (!is_maxtext || !end.map_key.empty() || value.kind == Document::Kind::kNull) return;
  if (value.kind != Document::Kind::kMap) return withhold(value);
  value = with_dotted_keys(std::move(value));
  std::erase_if(value.items, [](const Document& item) { return !is_shown(item.key); });
  for (Document& item : value.items) {
    if (runs_on(item, item.key)) withhold(item);
  }
}

void withhold_in(Document& message, const google::protobuf::Descriptor& type) {
  if (message.kind != Document::Kind::kMap) {
    if (message.kind != Document::Kind::kNull && !is_only_a_list(type)) withhold(message);
    return;
  }
  std::erase_if(message.items, [&](const Document& item) { return path_to(type, item.key).empty(); });
  const auto varied = &type == SweepEntry::descriptor() ? varied_by(message) : std::nullopt;
  for (Document& item : message.items) {
    const auto* field = path_to(type, item.key).back();
    if (!varied || field->number() != SweepEntry::kValuesFieldNumber) {
      withhold_at({.owner = &type, .field = field}, item);
    } else if (item.kind == Document::Kind::kList) {
      for (Document& value : item.items) withhold_at(*varied, value);
    } else {
      withhold_at(*varied, item);
    }
  }
}

}  // namespace

void refuse_joined_keys(const Document& keys) {
  for (const Document& item : keys.items) {
    if (item.kind == Document::Kind::kNull) continue;
    if (!is_joined_key(item.key) && !(is_used_maxtext_key(item.key) && runs_on(item, item.key))) continue;
    throw item.error(
        fmt::format("`{}` runs on into what follows it", item.key.substr(0, item.key.find_first_of("=: \t\n"))),
        "write each as `key: value`, with commas between them or on lines that are indented alike");
  }
}

Document without_unused_values(Document scenario) {
  for_each_message(scenario, *Scenario::descriptor(), withhold_in);
  return scenario;
}

Document without_unused_values(Document value, std::string_view field) {
  const PathEnd end = follow_path(*Scenario::descriptor(), field);
  withhold_at(end, value);
  for_each_message(value, end, withhold_in);
  return value;
}

}  // namespace podsim
