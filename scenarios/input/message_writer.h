#pragma once

#include <google/protobuf/message.h>

#include <optional>
#include <string>

#include "scenarios/input/document.h"

namespace podsim {

// YAML that read_message reads back to the same message.
Document to_document(const google::protobuf::Message& message);
std::string to_yaml(const google::protobuf::Message& message);

// Protobuf's binary form, with maps in a fixed order. None if it would pass the format's limit of 2 GiB.
std::optional<std::string> to_binary(const google::protobuf::Message& message);

// A scalar field with its unit, exactly. `index` is -1 unless the field is repeated.
std::string quantity_text(const google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field,
                          int index = -1);

// Sets each of the message's own and inlined fields that has a declared default and no value.
void fill_defaults(google::protobuf::Message& message);

}  // namespace podsim
