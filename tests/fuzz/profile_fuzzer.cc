// For libFuzzer: any bytes, read as a profile or an HLO proto, give a comparison and a replay, or an InputError.

#include "analysis/profiles/compare.h"
#include "analysis/profiles/readers.h"
#include "models/chips/catalog.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/hlo/module_proto.h"
#include "models/workloads/profile/replay.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace podsim;
  static const Pod pod = [] {
    Layout layout;
    layout.set_shape("2x4");
    return Pod(find_chip("v6e"), false, layout);
  }();
  static const Pod recorded(find_chip("v5e"), false, pod.layout);
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  try {
    if (const auto printed = hlo::print_module_proto(bytes)) {
      lower_hlo(printed->text, "fuzz.hlo.pb", {}, pod.device, pod.fabric);
      return 0;
    }
    const Profile profile = read_profile(bytes, std::nullopt);
    const DescribedProfile described = describe_profile(profile, {}, pod.device);
    compare_profile(profile, described, {}, pod, {});
    replay_profile(profile, described, {}, {recorded}, pod);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
