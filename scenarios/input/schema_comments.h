#pragma once

#include <google/protobuf/descriptor.h>

#include <map>
#include <string>
#include <vector>

namespace podsim {

// The comments of the .proto files, which Protobuf's generated code lacks. Each is one line, and empty if there is
// none. A comment after a declaration counts before one above it.
class SchemaComments {
 public:
  SchemaComments();

  std::string of(const google::protobuf::Descriptor& type) const;
  std::string of(const google::protobuf::FieldDescriptor& field) const;
  std::string of(const google::protobuf::EnumValueDescriptor& value) const;

 private:
  std::string find(const google::protobuf::FileDescriptor& file, const std::vector<int>& path) const;

  std::map<std::pair<std::string, std::vector<int>>, std::string> comments_;  // By file, and by path within it.
};

}  // namespace podsim
