#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <optional>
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

// Visits the scalars that are set, in nested messages too but not in lists, with names such as "engine.rows".
using ScalarVisitor =
    std::function<void(const std::string& name, const std::string& text, std::optional<double> number)>;
void for_each_scalar(const google::protobuf::Message& message, const ScalarVisitor& visit,
                     const std::string& prefix = "");

// A number, boolean, enum or string field as plain text. `index` is -1 unless the field is repeated.
std::string scalar_text(const google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field,
                        int index = -1);

}  // namespace podsim
