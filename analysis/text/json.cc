#include "analysis/text/json.h"

#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "analysis/text/scalars.h"
#include "analysis/text/utf8.h"
#include "engine/base/text.h"
#include "engine/field.pb.h"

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

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : as_utf8(std::string(text))) {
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

std::string json_object(const std::vector<std::pair<std::string_view, std::string>>& members) {
  std::string text = "{";
  for (const auto& [name, value] : members)
    text.append(text.size() > 1 ? "," : "").append(json_string(name)).append(":").append(value);
  return text + "}";
}

std::string json_list(std::size_t size, const std::function<std::string(std::size_t)>& item) {
  std::string text = "[";
  for (std::size_t i = 0; i < size; ++i) text.append(i > 0 ? "," : "").append(item(i));
  return text + "]";
}

std::string json_strings(const std::vector<std::string>& texts) {
  return json_list(texts.size(), [&](std::size_t i) { return json_string(texts[i]); });
}

std::string json_number(double value, int digits) {
  return std::isfinite(value) ? fmt::format("{:.{}g}", value, digits) : "null";
}

std::string json_numbers(const std::vector<double>& values, int digits) {
  return json_list(values.size(), [&](std::size_t i) { return json_number(values[i], digits); });
}

std::string to_json(const Message& message) { return object_json(message, ""); }

}  // namespace podsim
