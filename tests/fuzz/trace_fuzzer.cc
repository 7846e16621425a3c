// For libFuzzer: any bytes, read as HLO or as a Chakra trace, give a program or an InputError.

#include "models/chips/catalog.h"
#include "models/workloads/chakra/rank_trace.h"
#include "models/workloads/hlo/lower_hlo.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace podsim;
  static const DeviceModel device(find_chip("v5e"), true);
  static const Fabric fabric = [] {
    Layout layout;
    layout.set_shape("2x4");
    return Fabric(device.chip().fabric(), layout);
  }();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    if (bytes.starts_with("Hlo")) {
      lower_hlo(bytes, "fuzz.hlo", {}, device, fabric);
    } else {
      ChakraGroups groups;
      Warnings warnings;
      read_rank_trace(bytes, "fuzz.et", ChakraWorkload::MODEL, groups, warnings);
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
