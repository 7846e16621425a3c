#pragma once

#include <google/protobuf/message.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace podsim {

using Json = nlohmann::ordered_json;

// Protobuf's own printer writes 64-bit integers as strings; here every number is a JSON number, at full precision.
// Fields that are not set are left out, but an empty list is written.
Json json_of(const google::protobuf::Message& message);

// The value of one field. `index` is -1 unless the field is repeated.
Json json_of(const google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field, int index = -1);

// A whole number becomes an integer, and one that is not finite becomes null. `digits` are significant digits.
Json json_number(double value);
Json json_number(double value, int digits);
Json json_numbers(const std::vector<double>& values, int digits);

// Indented, and always valid UTF-8.
std::string json_text(const Json& json);
std::string to_json(const google::protobuf::Message& message);

// Without blanks, always valid UTF-8, and safe inside an HTML script element.
std::string json_for_script(const Json& json);

}  // namespace podsim
