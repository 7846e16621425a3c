#include "analysis/io/json.h"

#include <fmt/core.h>

#include <vector>

#include "engine/field.pb.h"
#include "engine/quantity.h"
#include "engine/text.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string object_json(const Message& message, const std::string& margin);

std::string value_json(const Message& message, const FieldDescriptor& field, int index, const std::string& margin) {
  const auto& reflection = *message.GetReflection();
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
    return object_json(
        index < 0 ? reflection.GetMessage(message, &field) : reflection.GetRepeatedMessage(message, &field, index),
        margin);
  }
  const std::string text = scalar_text(message, field, index);
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING || field.cpp_type() == FieldDescriptor::CPPTYPE_ENUM)
    return json_string(text);
  return text.ends_with("inf") || text.ends_with("nan") ? "null" : text;
}

std::string enclose(char open, const std::vector<std::string>& items, char close, const std::string& margin) {
  const std::string flat = join(items);
  if (flat.size() + margin.size() < 110 && flat.find('\n') == std::string::npos) return open + flat + close;
  return fmt::format("{}\n{}  {}\n{}{}", open, margin, join(items, ",\n  " + margin), margin, close);
}

void add_members(const Message& message, const std::string& inner, std::vector<std::string>& members) {
  const auto& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *message.GetDescriptor()->field(i);
    const std::string key = json_string(field.name()) + ": ";
    if (field.options().GetExtension(field::inlined)) {
      add_members(reflection.GetMessage(message, &field), inner, members);
    } else if (field.is_repeated()) {
      std::vector<std::string> items(reflection.FieldSize(message, &field));
      for (int index = 0; index < std::ssize(items); ++index)
        items[index] = value_json(message, field, index, inner + "  ");
      members.push_back(key + enclose('[', items, ']', inner));
    } else if (reflection.HasField(message, &field)) {
      members.push_back(key + value_json(message, field, -1, inner));
    }
  }
}

std::string object_json(const Message& message, const std::string& margin) {
  std::vector<std::string> members;
  add_members(message, margin + "  ", members);
  return enclose('{', members, '}', margin);
}

}  // namespace

std::string scalar_text(const Message& message, const FieldDescriptor& field, int index) {
  const auto& get = *message.GetReflection();
  const bool one = index < 0;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return std::to_string(one ? get.GetInt32(message, &field) : get.GetRepeatedInt32(message, &field, index));
    case FieldDescriptor::CPPTYPE_INT64:
      return std::to_string(one ? get.GetInt64(message, &field) : get.GetRepeatedInt64(message, &field, index));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return exact_number(one ? get.GetDouble(message, &field) : get.GetRepeatedDouble(message, &field, index));
    case FieldDescriptor::CPPTYPE_BOOL:
      return (one ? get.GetBool(message, &field) : get.GetRepeatedBool(message, &field, index)) ? "true" : "false";
    case FieldDescriptor::CPPTYPE_ENUM:
      return lower_case((one ? get.GetEnum(message, &field) : get.GetRepeatedEnum(message, &field, index))->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return one ? get.GetString(message, &field) : get.GetRepeatedString(message, &field, index);
    default: throw std::logic_error("no schema of podsim's has a scalar field of this type");
  }
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (static_cast<unsigned char>(c) < ' ' || c == '<' || c == '\x7f') {
      quoted += c == '\n' ? "\\n" : fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string to_json(const Message& message) { return object_json(message, ""); }

}  // namespace podsim
