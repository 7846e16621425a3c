#include "analysis/text/json.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "analysis/text/scalars.h"
#include "analysis/text/utf8.h"
#include "engine/base/reflection.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void add_members(const Message& message, Json& object) {
  const auto& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *message.GetDescriptor()->field(i);
    const std::string key(field.name());
    if (is_inlined(field)) {
      add_members(reflection.GetMessage(message, &field), object);
    } else if (field.is_repeated()) {
      Json& items = object[key] = Json::array();
      for (int index = 0; index < reflection.FieldSize(message, &field); ++index)
        items.push_back(json_of(message, field, index));
    } else if (reflection.HasField(message, &field)) {
      object[key] = json_of(message, field);
    }
  }
}

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

}  // namespace

Json json_of(const Message& message) {
  Json object = Json::object();
  add_members(message, object);
  return object;
}

Json json_of(const Message& message, const FieldDescriptor& field, int index) {
  const auto& get = *message.GetReflection();
  const bool one = index < 0;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return json_of(one ? get.GetMessage(message, &field) : get.GetRepeatedMessage(message, &field, index));
    case FieldDescriptor::CPPTYPE_INT32:
      return one ? get.GetInt32(message, &field) : get.GetRepeatedInt32(message, &field, index);
    case FieldDescriptor::CPPTYPE_INT64:
      return one ? get.GetInt64(message, &field) : get.GetRepeatedInt64(message, &field, index);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return json_number(one ? get.GetDouble(message, &field) : get.GetRepeatedDouble(message, &field, index));
    case FieldDescriptor::CPPTYPE_BOOL:
      return one ? get.GetBool(message, &field) : get.GetRepeatedBool(message, &field, index);
    default: return as_utf8(scalar_text(message, field, index));
  }
}

Json json_number(double value) {
  if (value == std::floor(value) && std::abs(value) < 0x1p63) return static_cast<std::int64_t>(value);
  return std::isfinite(value) ? Json(value) : Json();
}

Json json_number(double value, int digits) {
  const std::string rounded = fmt::format("{:.{}g}", value, digits);
  std::from_chars(rounded.data(), rounded.data() + rounded.size(), value);
  return json_number(value);
}

Json json_numbers(const std::vector<double>& values, int digits) {
  Json list = Json::array();
  for (const double value : values) list.push_back(json_number(value, digits));
  return list;
}

std::string json_text(const Json& json) { return dump(json, 2); }
std::string to_json(const Message& message) { return json_text(json_of(message)); }
std::string json_for_script(const Json& json) { return replace_all(dump(json, -1), "<", "\\u003c"); }

}  // namespace podsim
