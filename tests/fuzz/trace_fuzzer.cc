// For libFuzzer: any bytes, read as HLO or as a Chakra trace, give a program or an InputError.

#include "models/chips/catalog.h"
#include "models/workloads/chakra/rank_trace.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/hlo/module/parser.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace podsim;
  static const DeviceModel device(find_chip("v5e"), true);
  static const Fabric fabric = [] {
    Layout layout;
    layout.set_shape("2x4");
    return Fabric(device.chip().fabric(), layout);
  }();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  Notices notices;
  try {
    if (bytes.starts_with("Hlo")) {
      lower_hlo(hlo::parse_module(bytes, "fuzz.hlo"), {}, device, fabric, notices);
    } else {
      ChakraGroups groups;
      read_rank_trace(bytes, "fuzz.et", ChakraWorkload::MODEL, groups, notices);
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
