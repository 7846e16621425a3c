#pragma once

#include <vector>

#include "models/workloads/hlo/module.h"

namespace podsim::hlo {

using Groups = std::vector<std::vector<int>>;

// A collective's replica_groups in any of their spellings, or a permute's pairs. Empty groups mean all devices.
Groups read_groups(const Module& module, const Instruction& collective);

// The text that read_groups reads, so that equal spellings need reading only once.
std::string_view groups_text(const Instruction& collective);

}  // namespace podsim::hlo
