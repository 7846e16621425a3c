#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/base/errors.h"
#include "engine/base/notices.h"
#include "models/program/program.pb.h"
#include "models/workloads/chakra/chakra.pb.h"

namespace podsim {

using ChakraGroups = std::map<std::string, std::vector<int>>;

// One rank's nodes as async ops, each after its dependencies. Groups and peers are kept apart from the ops, so that
// ranks can share those.
struct RankTrace {
  struct Address {
    std::string group;  // Of a collective; empty for all ranks.
    int peer = 0;       // Of a send or a receive.
  };

  std::vector<Op> ops;
  std::vector<Address> addresses;  // One for each op.
};

// Adds the groups that the trace itself defines. Errors are placed in `file`.
RankTrace read_rank_trace(std::string_view bytes, const std::string& file, ChakraWorkload::Costs costs,
                          ChakraGroups& groups, Notices& notices);

}  // namespace podsim
