#pragma once

#include <string>
#include <vector>

namespace podsim {

// Rows of cells in columns for a terminal. `alignment` has an 'l' or an 'r' for each column; the rest are 'l'.
std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment = "",
                         int indent = 0);

}  // namespace podsim
