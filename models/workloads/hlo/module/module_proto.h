#pragma once

#include "models/workloads/hlo/module/module.h"
#include "models/workloads/hlo/module/xla.pb.h"

namespace podsim::hlo {

// Takes an HloProto or an HloModuleProto. Returns nothing if the bytes are neither.
std::optional<xla::Hlo> parse_hlo_proto(std::string_view bytes);

// The module is in the order of the schedule, and has only the attributes that podsim reads. Errors name `file`.
Module build_module(const xla::Hlo& proto, std::string file);

// Zero if the proto does not list the compiler's buffers.
double hbm_buffer_bytes(const xla::Hlo& proto);

}  // namespace podsim::hlo
