#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "models/workloads/chakra/chakra.pb.h"

// A trace's bytes: a GlobalMetadata and then its nodes, each after its length.
namespace podsim {

// The nodes live in the arena. Errors name the file.
std::vector<std::reference_wrapper<ChakraNode>> read_nodes(std::string_view bytes, const std::string& file,
                                                           google::protobuf::Arena& arena);

// The file without its nodes' start times, which podsim does not read, and which are all that tells most ranks apart.
// It is empty if the file is malformed.
std::string without_start_times(std::string_view bytes);

}  // namespace podsim
