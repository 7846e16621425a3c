#pragma once

#include <google/protobuf/message.h>

#include <vector>

#include "engine/field.pb.h"

namespace podsim {

// Whether users write the fields of this nested message as if they were its parent's.
inline bool is_inlined(const google::protobuf::FieldDescriptor& field) {
  return field.options().GetExtension(field::inlined);
}

// The fields that are set, and the lists that are not empty, in the order of their numbers.
inline std::vector<const google::protobuf::FieldDescriptor*> present_fields(const google::protobuf::Message& message) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

}  // namespace podsim
