#pragma once

#include <string>

namespace podsim {

// docs/reference.md: a Markdown table for each part of a scenario or a stack file, with a row for each field.
std::string field_reference();

}  // namespace podsim
