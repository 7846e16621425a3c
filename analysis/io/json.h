#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace podsim {

// Protobuf's own printer writes 64-bit integers as strings; here every number is a JSON number, at full precision.
// Fields that are not set are left out, but an empty list is written.
std::string to_json(const google::protobuf::Message& message);

// Safe inside an HTML script element too.
std::string json_string(std::string_view text);

// A number, boolean, enum or string field as plain text. `index` is -1 unless the field is repeated.
std::string scalar_text(const google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field,
                        int index = -1);

}  // namespace podsim
