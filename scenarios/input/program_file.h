#pragma once

#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "scenarios/input/document.h"
#include "scenarios/input/files.h"

namespace podsim {

// A program, and the YAML that it was read from, if any, for placing its errors.
struct SourcedProgram {
  Program program;
  std::optional<Document> document;
  Notices notices;  // From reading it.
};

// YAML or JSON by the file's ending, else binary Protobuf.
SourcedProgram read_program_file(const std::string& name, InputFiles& files);
std::string program_file_content(Program program, const std::string& name);

// Gives each op that names no source the line at which `document` has it.
void note_sources(const Document& document, Program& program);

// Throws if the program is of a newer format.
void check_format_version(const Program& program);

}  // namespace podsim
