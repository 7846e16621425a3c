#pragma once

#include <functional>

#include "engine/base/notices.h"
#include "models/workloads/chakra/rank_trace.h"
#include "topology/graph/fabric.h"

namespace podsim {

struct RankFile {
  std::string name;
  std::string bytes;
};

// What all ranks' files begin with, where `path` is that or one of the files.
std::string chakra_prefix(std::string_view path);

// One program for all ranks, in which ranks that do the same share their ops, and so can fold.
// `read_rank` is asked for each device's file once, in order.
Program lower_chakra(const std::function<RankFile(int)>& read_rank, ChakraGroups groups, ChakraWorkload::Costs costs,
                     const Fabric& fabric, Notices& notices);

}  // namespace podsim
