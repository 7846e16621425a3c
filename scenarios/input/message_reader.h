#pragma once

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/message.h>

#include "scenarios/input/document.h"

namespace podsim {

// The fields that users type in a message: its own, with those of each inlined one in its place.
std::vector<const google::protobuf::FieldDescriptor*> typed_fields(const google::protobuf::Descriptor& type);

// The upper limit of a numeric field: the `most` of its annotations, or else that of its type.
double largest_value(const google::protobuf::FieldDescriptor& field, const google::protobuf::FieldOptions& rules);

// Whether the message's only field is a list. Users may then write the list in place of the message.
bool is_only_a_list(const google::protobuf::Descriptor& type);

// Fills a message from YAML, by reflection and the annotations of engine/field.proto. Keys and enum values may be
// spelt in any letter case; one item may stand for a list of one. Everything unknown, doubled, missing or out of range
// is an error with its place.
void read_message(const Document& document, google::protobuf::Message& message);

// The same for a message that is completed later: needed fields may be missing, except within lists.
void read_partial_message(const Document& document, google::protobuf::Message& message);

// Makes the check that read_partial_message() leaves out. Errors name fields of the message.
void check_needed_fields(const google::protobuf::Message& message);

// A path such as "System.Faults[0].factor" in the schema's spelling. If it names no field, its caller places the error.
std::string usual_path(const google::protobuf::Descriptor& type, std::string_view path);

// Checks a message that was not read from YAML by the same rules. Errors name its fields.
void check_message(const google::protobuf::Message& message);

}  // namespace podsim
