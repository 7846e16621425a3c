#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <optional>
#include <string>

namespace podsim {

// Visits the scalars that are set, in nested messages too but not in lists, with names such as "engine.rows".
using ScalarVisitor =
    std::function<void(const std::string& name, const std::string& text, std::optional<double> number)>;
void for_each_scalar(const google::protobuf::Message& message, const ScalarVisitor& visit,
                     const std::string& prefix = "");

// A number, boolean, enum or string field as plain text. `index` is -1 unless the field is repeated.
std::string scalar_text(const google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field,
                        int index = -1);

}  // namespace podsim
