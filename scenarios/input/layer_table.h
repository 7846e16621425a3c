#pragma once

#include <string>
#include <string_view>

#include "models/workloads/network/network.pb.h"

namespace podsim {

// The layers in a table of SCALE-Sim's: convolutions, or matmuls by their M, N and K.
google::protobuf::RepeatedPtrField<NetworkLayer> read_layer_table(std::string_view text, const std::string& file);

}  // namespace podsim
