#pragma once

#include <google/protobuf/descriptor.h>

#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "scenarios/input/document.h"

// Migrates the files of earlier releases to the current schema as they are read, with a warning where a
// result changes. No other code knows a retired name.
namespace podsim {

inline constexpr std::string_view kUpgraded = "upgraded";  // The code of those warnings.

// A scenario, a program, a chip file or a file of measurements, as text.
void upgrade(Document& document, const google::protobuf::Descriptor& type, Notices& notices);

// A binary program, whose retired fields are now unknown ones.
void upgrade(Program& program, Notices& notices);

}  // namespace podsim
