#include "scenarios/input/schema_comments.h"

#include <google/protobuf/descriptor.pb.h>

#include "engine/base/check.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using google::protobuf::DescriptorProto;
using google::protobuf::FileDescriptorProto;

constexpr char kSchemaSet[] =
#include "schemas.inc"
    ;

// A declaration's path is the field numbers and indices that lead to it from its FileDescriptorProto.
std::vector<int> declaration_path(const google::protobuf::Descriptor* parent, int in_file, int in_message, int index) {
  if (parent == nullptr) return {in_file, index};
  std::vector<int> path = declaration_path(parent->containing_type(), FileDescriptorProto::kMessageTypeFieldNumber,
                                           DescriptorProto::kNestedTypeFieldNumber, parent->index());
  path.insert(path.end(), {in_message, index});
  return path;
}

}  // namespace

SchemaComments::SchemaComments() {
  google::protobuf::FileDescriptorSet schemas;
  check_invariant(schemas.ParseFromArray(kSchemaSet, sizeof kSchemaSet - 1), "what protoc wrote parses");
  for (const FileDescriptorProto& file : schemas.file()) {
    for (const auto& place : file.source_code_info().location()) {
      const std::string& comment = place.has_trailing_comments() ? place.trailing_comments() : place.leading_comments();
      if (!comment.empty())
        comments_[{file.name(), {place.path().begin(), place.path().end()}}] = trim(replace_all(comment, "\n", ""));
    }
  }
}

std::string SchemaComments::find(const google::protobuf::FileDescriptor& file, const std::vector<int>& path) const {
  const auto found = comments_.find({std::string(file.name()), path});
  return found == comments_.end() ? "" : found->second;
}

std::string SchemaComments::of(const google::protobuf::Descriptor& type) const {
  return find(*type.file(), declaration_path(type.containing_type(), FileDescriptorProto::kMessageTypeFieldNumber,
                                             DescriptorProto::kNestedTypeFieldNumber, type.index()));
}

std::string SchemaComments::of(const google::protobuf::FieldDescriptor& field) const {
  return find(*field.file(), declaration_path(field.containing_type(), FileDescriptorProto::kExtensionFieldNumber,
                                              DescriptorProto::kFieldFieldNumber, field.index()));
}

std::string SchemaComments::of(const google::protobuf::EnumValueDescriptor& value) const {
  const google::protobuf::EnumDescriptor& type = *value.type();
  std::vector<int> path = declaration_path(type.containing_type(), FileDescriptorProto::kEnumTypeFieldNumber,
                                           DescriptorProto::kEnumTypeFieldNumber, type.index());
  path.insert(path.end(), {google::protobuf::EnumDescriptorProto::kValueFieldNumber, value.index()});
  return find(*type.file(), path);
}

}  // namespace podsim
