#pragma once

#include <google/protobuf/descriptor.h>

#include <functional>
#include <string_view>
#include <vector>

#include "scenarios/input/document.h"

// Goes through a Document by its schema, before it is read, and whether or not it is valid.
namespace podsim {

// The field that a key means, after the inlined messages that lead to it. Empty if there is none.
std::vector<const google::protobuf::FieldDescriptor*> path_to(const google::protobuf::Descriptor& type,
                                                              const std::string& key);

// What the schema expects at the end of a path such as "system.faults[0]".
struct PathEnd {
  const google::protobuf::Descriptor* owner;       // The last message on the way.
  std::string key;                                 // A key of that message.
  const google::protobuf::FieldDescriptor* field;  // Null if there is no such key; the path is then cut there.
  std::string map_key;                             // If the path leads on into a map of plain values.
};
PathEnd follow_path(const google::protobuf::Descriptor& type, std::string_view path);

// Calls `visit` for each value that stands for a message, outer ones first. It may change that value. The values of a
// sweep count as the field that they vary.
using MessageVisitor = std::function<void(Document&, const google::protobuf::Descriptor&)>;
void for_each_message(Document& value, const google::protobuf::Descriptor& type, const MessageVisitor& visit);
// The same for the value of the field at `end`.
void for_each_message(Document& value, const PathEnd& end, const MessageVisitor& visit);

// Where the path of a sweep's entry leads, if it has one.
std::optional<PathEnd> varied_by(const Document& entry);

}  // namespace podsim
