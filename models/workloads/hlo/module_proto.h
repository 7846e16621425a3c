#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace podsim::hlo {

struct PrintedModule {
  std::string text;
  double hbm_bytes = 0;  // Of the compiler's buffers, if the proto lists them.
};

// An HloProto or HloModuleProto as HLO text, so that both forms share one parser. The text is in the order of the
// schedule, and has only the attributes that podsim reads. Returns nothing if the bytes are neither message.
std::optional<PrintedModule> print_module_proto(std::string_view bytes);

}  // namespace podsim::hlo
