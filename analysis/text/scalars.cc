#include "analysis/text/scalars.h"

#include <charconv>

#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/reflection.h"
#include "engine/base/text.h"

namespace podsim {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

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

void for_each_scalar(const Message& message, const ScalarVisitor& visit, const std::string& prefix) {
  for (const FieldDescriptor* field : present_fields(message)) {
    if (field->is_repeated()) continue;
    const std::string name = join_fields(prefix, field->name());
    const auto type = field->cpp_type();
    if (type == FieldDescriptor::CPPTYPE_MESSAGE) {
      for_each_scalar(message.GetReflection()->GetMessage(message, field), visit, name);
      continue;
    }
    const std::string text = scalar_text(message, *field);
    double number = 0;
    const bool is_number = type != FieldDescriptor::CPPTYPE_STRING &&
                           std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
    visit(name, text, is_number ? std::optional(number) : std::nullopt);
  }
}

}  // namespace podsim
