#include "scenarios/input/json_schema.h"

#include <fmt/format.h>
#include <google/protobuf/message.h>

#include <map>

#include "analysis/text/json.h"
#include "analysis/text/scalars.h"
#include "engine/base/text.h"
#include "engine/field.pb.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"

namespace podsim {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Members = std::vector<std::pair<std::string_view, std::string>>;

const char* example_of(field::Unit unit) {
  switch (unit) {
    case field::BYTES: return "A size, such as 1 GiB";
    case field::SECONDS: return "A time, such as 10 us";
    case field::BYTES_PER_SECOND: return "A one-way rate, such as 50 GB/s";
    case field::WATTS: return "A power, such as 200 W";
    case field::OPS_PER_SECOND: return "A rate, such as 459 Top/s";
    default: return "A frequency, such as 1.5 GHz";
  }
}

std::string any_of(const std::string& one, const std::string& other) {
  return json_object({{"anyOf", fmt::format("[{},{}]", one, other)}});
}

Members enum_schema(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    names.push_back(lower_case(type.value(i)->name()));
    for (const std::string_view other : split(type.value(i)->options().GetExtension(field::also), ' ')) {
      if (!other.empty()) names.emplace_back(other);
    }
  }
  return {{"enum", json_strings(names)}};
}

Members number_schema(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
  if (const field::Unit unit = field.options().GetExtension(field::unit); unit != field::PLAIN)
    return {{"type", json_strings({"string", "number"})}, {"description", json_string(example_of(unit))}};
  // To YAML 1.1, 1e12 is a string.
  Members members = {
      {"type", json_strings({field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE ? "number" : "integer", "string"})},
      {"pattern", json_string("^[-+.0-9]")},
      {rules.GetExtension(field::positive) ? "exclusiveMinimum" : "minimum",
       json_number(rules.GetExtension(field::least))}};
  if (rules.HasExtension(field::most)) members.emplace_back("maximum", json_number(rules.GetExtension(field::most)));
  return members;
}

Members scalar_schema(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_ENUM) return enum_schema(*field.enum_type());
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) return {{"type", json_string("boolean")}};
  if (field.cpp_type() != FieldDescriptor::CPPTYPE_STRING) return number_schema(field, rules);
  switch (field.options().GetExtension(field::form)) {
    case field::SIDES:
      return {{"type", json_strings({"string", "integer", "array"})},
              {"description", json_string("Sides, such as 4x4x8")}};
    case field::AXES:
      return {{"type", json_strings({"string", "object"})},
              {"description", json_string("Axes, such as fsdp=-1,tensor=4")}};
    case field::VERBATIM: return {};
    default: return {{"type", json_strings({"string", "number"})}};
  }
}

class SchemaWriter {
 public:
  std::string write(const Descriptor& root) {
    Members members = object_schema(root);
    members.insert(members.begin(), {"$schema", json_string("http://json-schema.org/draft-07/schema#")});
    members.emplace_back("definitions", json_object({definitions_.begin(), definitions_.end()}));
    return json_object(members) + "\n";
  }

 private:
  Members object_schema(const Descriptor& type) {
    Members properties;
    std::vector<std::string> needed;
    for (const FieldDescriptor* field : typed_fields(type)) {
      properties.emplace_back(field->name(), field_schema(*field));
      if (field->options().GetExtension(field::needed) && field->containing_type() == &type)
        needed.emplace_back(field->name());
    }
    return {{"type", json_string("object")},
            {"properties", json_object(properties)},
            {"required", json_strings(needed)},
            {"additionalProperties", "false"}};
  }

  std::string reference_to(const Descriptor& type) {
    const auto [definition, is_new] = definitions_.try_emplace(std::string(type.full_name()));
    if (is_new) {
      const std::string object = json_object(object_schema(type));
      definition->second = is_only_a_list(type) ? any_of(object, field_schema(*type.field(0))) : object;
    }
    return json_object({{"$ref", json_string("#/definitions/" + definition->first)}});
  }

  std::string value_schema(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
    if (field.message_type() != nullptr) return reference_to(*field.message_type());
    Members members = scalar_schema(field, rules);
    if (field.has_default_value()) {
      const auto& blank = *google::protobuf::MessageFactory::generated_factory()->GetPrototype(field.containing_type());
      const bool is_text = field.cpp_type() == FieldDescriptor::CPPTYPE_STRING ||
                           field.cpp_type() == FieldDescriptor::CPPTYPE_ENUM ||
                           field.options().GetExtension(field::unit) != field::PLAIN;
      members.emplace_back("default", is_text ? json_string(quantity_text(blank, field)) : scalar_text(blank, field));
    }
    return json_object(members);
  }

  std::string field_schema(const FieldDescriptor& field) {
    if (field.is_map()) {
      return json_object({{"type", json_string("object")},
                          {"additionalProperties", value_schema(*field.message_type()->map_value(), field.options())}});
    }
    const std::string one = value_schema(field, field.options());
    return field.is_repeated() ? any_of(json_object({{"type", json_string("array")}, {"items", one}}), one) : one;
  }

  std::map<std::string, std::string> definitions_;
};

}  // namespace

std::string json_schema(const Descriptor& type) { return SchemaWriter().write(type); }

}  // namespace podsim
