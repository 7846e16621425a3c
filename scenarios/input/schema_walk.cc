#include "scenarios/input/schema_walk.h"

#include "engine/base/reflection.h"
#include "engine/base/text.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

const Descriptor* message_in(const FieldDescriptor& field) {
  return field.is_map() ? field.message_type()->map_value()->message_type() : field.message_type();
}

}  // namespace

std::vector<const FieldDescriptor*> path_to(const Descriptor& type, const std::string& key) {
  if (const FieldDescriptor* exact = type.FindFieldByName(key); exact != nullptr && !is_inlined(*exact)) return {exact};
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    if (!is_inlined(field)) {
      if (spelling_key(field.name()) == spelling_key(key)) return {&field};
    } else if (auto path = path_to(*field.message_type(), key); !path.empty()) {
      path.insert(path.begin(), &field);
      return path;
    }
  }
  return {};
}

PathEnd follow_path(const Descriptor& type, std::string_view path) {
  PathEnd end{&type};
  const Descriptor* within = &type;
  for (const std::string_view part : split(trim(path), '.')) {
    if (end.field != nullptr && end.field->is_map() && end.map_key.empty()) {
      end.map_key = part;
    } else if (within != nullptr && !to_integer(part)) {
      end = {within, std::string(part.substr(0, part.find('[')))};
      const auto fields = path_to(*within, end.key);
      if (fields.empty()) break;
      end.field = fields.back();
      within = message_in(*end.field);
    }
  }
  return end;
}

std::optional<PathEnd> varied_by(const Document& entry) {
  const Document* path = entry.find("path");
  return path == nullptr ? std::nullopt : std::optional(follow_path(*Scenario::descriptor(), path->text));
}

void for_each_message(Document& value, const PathEnd& end, const MessageVisitor& visit) {
  const Descriptor* type = end.field == nullptr ? nullptr : message_in(*end.field);
  if (type == nullptr) return;
  const bool holds_many = end.field->is_map() ? end.map_key.empty() : value.kind == Document::Kind::kList;
  if (!holds_many || !end.field->is_repeated()) return for_each_message(value, *type, visit);
  for (Document& item : value.items) for_each_message(item, *type, visit);
}

void for_each_message(Document& value, const Descriptor& type, const MessageVisitor& visit) {
  visit(value, type);
  if (value.kind != Document::Kind::kMap) return;
  const auto varied = &type == SweepEntry::descriptor() ? varied_by(value) : std::nullopt;
  for (Document& item : value.items) {
    const auto fields = path_to(type, item.key);
    if (fields.empty()) continue;
    if (!varied || fields.back()->number() != SweepEntry::kValuesFieldNumber) {
      for_each_message(item, PathEnd{.field = fields.back()}, visit);
    } else if (item.kind == Document::Kind::kList) {
      for (Document& one : item.items) for_each_message(one, *varied, visit);
    } else {
      for_each_message(item, *varied, visit);
    }
  }
}

}  // namespace podsim
