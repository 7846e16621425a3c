#pragma once

#include <google/protobuf/descriptor.h>

#include <string>

namespace podsim {

// A JSON Schema (draft 7) of what read_message reads into this type, in its usual spelling.
std::string json_schema(const google::protobuf::Descriptor& type);

}  // namespace podsim
