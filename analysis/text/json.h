#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <string>
#include <vector>

namespace podsim {

// Protobuf's own printer writes 64-bit integers as strings; here every number is a JSON number, at full precision.
// Fields that are not set are left out, but an empty list is written.
std::string to_json(const google::protobuf::Message& message);

// Safe inside an HTML script element too.
std::string json_string(std::string_view text);

// JSON without blanks, from parts that are JSON already.
std::string json_object(const std::vector<std::pair<std::string_view, std::string>>& members);
std::string json_list(std::size_t size, const std::function<std::string(std::size_t)>& item);
std::string json_strings(const std::vector<std::string>& texts);
std::string json_number(double value, int digits = 15);  // Null unless it is finite.
std::string json_numbers(const std::vector<double>& values, int digits = 15);

}  // namespace podsim
