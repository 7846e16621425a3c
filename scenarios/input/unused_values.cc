#include "scenarios/input/unused_values.h"

#include "scenarios/input/message_reader.h"
#include "scenarios/input/model_configs/maxtext_run.h"
#include "scenarios/input/schema_walk.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

void withhold(Document& value) { value = {.kind = Document::Kind::kScalar, .text = "(unused)", .key = value.key}; }

void withhold_at(const PathEnd& end, Document& value) {
  const bool is_maxtext = end.field != nullptr && end.field->is_map() && end.owner == MaxTextWorkload::descriptor();
  if (end.field == nullptr || (is_maxtext && !end.map_key.empty() && !is_used_maxtext_key(end.map_key)))
    return withhold(value);
  if (!is_maxtext || !end.map_key.empty() || value.kind == Document::Kind::kNull) return;
  if (value.kind != Document::Kind::kMap) return withhold(value);
  std::erase_if(value.items, [](const Document& item) { return !is_used_maxtext_key(item.key); });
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
