#pragma once

#include <string>
#include <vector>

#include "scenarios/scenario.pb.h"

namespace podsim {

// Each figure of these chips, with its status and source.
ChipList list_figures(const std::vector<Chip>& chips);
std::string format_figures(const ChipList::Entry& chip);

// One line a chip, with estimates marked.
std::string format_overview(const ChipList& list);

}  // namespace podsim
