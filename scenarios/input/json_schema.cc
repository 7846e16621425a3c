#include "scenarios/input/json_schema.h"

#include <google/protobuf/message.h>

#include <map>
#include <nlohmann/json.hpp>

#include "analysis/text/json.h"
#include "engine/base/text.h"
#include "engine/field.pb.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/input/schema_comments.h"

namespace podsim {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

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

Json any_of(const Json& one, const Json& other) { return {{"anyOf", Json::array({one, other})}}; }

Json enum_schema(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    names.push_back(lower_case(type.value(i)->name()));
    for (const std::string_view other : split(type.value(i)->options().GetExtension(field::also), ' ')) {
      if (!other.empty()) names.emplace_back(other);
    }
  }
  return {{"enum", names}};
}

Json number_schema(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
  if (const field::Unit unit = field.options().GetExtension(field::unit); unit != field::PLAIN)
    return {{"type", Json::array({"string", "number"})}, {"description", example_of(unit)}};
  // To YAML 1.1, 1e12 is a string.
  Json schema = {
      {"type", Json::array({field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE ? "number" : "integer", "string"})},
      {"pattern", "^[-+.0-9]"},
      {rules.GetExtension(field::positive) ? "exclusiveMinimum" : "minimum",
       json_number(rules.GetExtension(field::least))}};
  if (rules.HasExtension(field::most)) schema["maximum"] = json_number(rules.GetExtension(field::most));
  return schema;
}

Json scalar_schema(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_ENUM) return enum_schema(*field.enum_type());
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) return {{"type", "boolean"}};
  if (field.cpp_type() != FieldDescriptor::CPPTYPE_STRING) return number_schema(field, rules);
  switch (field.options().GetExtension(field::form)) {
    case field::SIDES:
      return {{"type", Json::array({"string", "integer", "array"})}, {"description", "Sides, such as 4x4x8"}};
    case field::AXES:
      return {{"type", Json::array({"string", "object"})}, {"description", "Axes, such as fsdp=-1,tensor=4"}};
    case field::VERBATIM: return Json::object();
    default: return {{"type", Json::array({"string", "number"})}};
  }
}

class SchemaWriter {
 public:
  Json write(const Descriptor& root) {
    Json schema = {{"$schema", "http://json-schema.org/draft-07/schema#"}};
    schema.update(object_schema(root));
    schema["definitions"] = definitions_;
    return schema;
  }

 private:
  Json object_schema(const Descriptor& type) {
    Json properties = Json::object();
    std::vector<std::string> needed;
    for (const FieldDescriptor* field : typed_fields(type)) {
      Json& schema = properties[std::string(field->name())] = field_schema(*field);
      if (const std::string meaning = comments_.of(*field); !meaning.empty())
        schema["description"] =
            schema.contains("description") ? meaning + " " + schema.value("description", "") + "." : meaning;
      if (field->options().GetExtension(field::needed) && field->containing_type() == &type)
        needed.emplace_back(field->name());
    }
    return {{"type", "object"}, {"properties", properties}, {"required", needed}, {"additionalProperties", false}};
  }

  Json reference_to(const Descriptor& type) {
    const auto [definition, is_new] = definitions_.try_emplace(std::string(type.full_name()));
    if (is_new) {
      const Json object = object_schema(type);
      definition->second = is_only_a_list(type) ? any_of(object, field_schema(*type.field(0))) : object;
    }
    return {{"$ref", "#/definitions/" + definition->first}};
  }

  Json value_schema(const FieldDescriptor& field, const google::protobuf::FieldOptions& rules) {
    if (field.message_type() != nullptr) return reference_to(*field.message_type());
    Json schema = scalar_schema(field, rules);
    if (field.has_default_value()) {
      const auto& blank = *google::protobuf::MessageFactory::generated_factory()->GetPrototype(field.containing_type());
      const bool has_unit = field.options().GetExtension(field::unit) != field::PLAIN;
      schema["default"] = has_unit ? Json(quantity_text(blank, field)) : json_of(blank, field);
    }
    return schema;
  }

  Json field_schema(const FieldDescriptor& field) {
    if (field.is_map()) {
      return {{"type", "object"},
              {"additionalProperties", value_schema(*field.message_type()->map_value(), field.options())}};
    }
    const Json one = value_schema(field, field.options());
    return field.is_repeated() ? any_of({{"type", "array"}, {"items", one}}, one) : one;
  }

  SchemaComments comments_;
  std::map<std::string, Json> definitions_;
};

}  // namespace

std::string json_schema(const Descriptor& type) { return json_text(SchemaWriter().write(type)) + "\n"; }

}  // namespace podsim
