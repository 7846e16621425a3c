#pragma once

#include <string>

namespace podsim {

// One cell, quoted if need be. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string csv_text(std::string text);

}  // namespace podsim
