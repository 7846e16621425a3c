#include "scenarios/input/message_writer.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "analysis/text/scalars.h"
#include "engine/base/quantity.h"
#include "engine/base/reflection.h"
#include "engine/field.pb.h"
#include "scenarios/input/document.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Kind = Document::Kind;

void add_fields(const Message& message, Document& map);

Document value_of(const Message& message, const FieldDescriptor& field, int index) {
  if (field.options().GetExtension(field::form) == field::VERBATIM)
    return parse_argument(scalar_text(message, field, index), "");
  if (field.cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE)
    return Document::scalar(quantity_text(message, field, index));
  const auto& reflection = *message.GetReflection();
  Document map{.kind = Kind::kMap};
  add_fields(index < 0 ? reflection.GetMessage(message, &field) : reflection.GetRepeatedMessage(message, &field, index),
             map);
  const bool is_only_a_list =
      field.message_type()->field_count() == 1 && map.items.size() == 1 && map.items[0].kind == Kind::kList;
  return is_only_a_list ? std::move(map.items[0]) : std::move(map);
}

Document list_of(const Message& message, const FieldDescriptor& field) {
  Document list{.kind = field.is_map() ? Kind::kMap : Kind::kList};
  for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i) {
    if (!field.is_map()) {
      list.items.push_back(value_of(message, field, i));
      continue;
    }
    const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
    list.items.push_back(value_of(entry, *field.message_type()->map_value(), -1));
    list.items.back().key = scalar_text(entry, *field.message_type()->map_key());
  }
  if (field.is_map())
    std::sort(list.items.begin(), list.items.end(), [](const Document& a, const Document& b) { return a.key < b.key; });
  return list;
}

void add_fields(const Message& message, Document& map) {
  for (const FieldDescriptor* field : present_fields(message)) {
    if (is_inlined(*field)) {
      add_fields(message.GetReflection()->GetMessage(message, field), map);
    } else {
      map.items.push_back(field->is_repeated() ? list_of(message, *field) : value_of(message, *field, -1));
      map.items.back().key = field->name();
    }
  }
}

}  // namespace

std::string quantity_text(const Message& message, const FieldDescriptor& field, int index) {
  std::string plain = scalar_text(message, field, index);
  switch (field.options().GetExtension(field::unit)) {
    case field::BYTES: return exact_bytes(parse_integer(plain));
    case field::SECONDS: return exact_seconds(parse_number(plain));
    case field::BYTES_PER_SECOND: return exact_metric(parse_number(plain), "B/s");
    case field::WATTS: return exact_metric(parse_number(plain), "W");
    case field::OPS_PER_SECOND: return exact_metric(parse_number(plain), "op/s");
    case field::HERTZ: return exact_metric(parse_number(plain), "Hz");
    default: return plain;
  }
}

Document to_document(const Message& message) {
  Document map{.kind = Kind::kMap};
  add_fields(message, map);
  return map;
}

std::string to_yaml(const Message& message) { return to_document(message).to_block_yaml(); }

std::optional<std::string> to_binary(const Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    if (!message.SerializeToCodedStream(&coded)) return std::nullopt;
  }
  return bytes;
}

void fill_defaults(Message& message) {
  const auto& own = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (is_inlined(*field)) fill_defaults(*own.MutableMessage(&message, field));
    if (!field->has_default_value()) continue;
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32: own.SetInt32(&message, field, own.GetInt32(message, field)); break;
      case FieldDescriptor::CPPTYPE_INT64: own.SetInt64(&message, field, own.GetInt64(message, field)); break;
      case FieldDescriptor::CPPTYPE_DOUBLE: own.SetDouble(&message, field, own.GetDouble(message, field)); break;
      case FieldDescriptor::CPPTYPE_BOOL: own.SetBool(&message, field, own.GetBool(message, field)); break;
      case FieldDescriptor::CPPTYPE_ENUM: own.SetEnum(&message, field, own.GetEnum(message, field)); break;
      default: own.SetString(&message, field, own.GetString(message, field)); break;
    }
  }
}

}  // namespace podsim
