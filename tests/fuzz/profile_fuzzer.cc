// For libFuzzer: any bytes, read as a profile or an HLO proto, give a comparison and a replay, or an InputError.

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "analysis/profiles/compare.h"
#include "analysis/profiles/readers.h"
#include "engine/base/check.h"
#include "models/chips/catalog.h"
#include "models/pod/run/executor.h"
#include "models/workloads/hlo/lower_hlo.h"
#include "models/workloads/hlo/module/module_proto.h"
#include "models/workloads/profile/replay.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace podsim {
namespace {

// Half of the time it puts an extreme in place of a written number, which leaves JSON and HLO well-formed.
void mutate_bytes(std::string& bytes, std::mt19937_64& draw) {
  constexpr std::array kExtremes = {
      "0", "1", "3", "-1", "65537", "2147483648", "1099511627777", "9223372036854775807", "1e-300", "1e300"};
  constexpr const char* kDigits = "0123456789";
  const std::size_t size = bytes.size();
  if (const std::size_t at = bytes.find_first_of(kDigits, draw() % (size + 1)); at < size && draw() % 2 == 0) {
    bytes.replace(at, bytes.find_first_not_of(kDigits, at) - at, kExtremes[draw() % kExtremes.size()]);
    return;
  }
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
}

// Changes one field and keeps the lengths around it right, without which few changes get past the parser.
void mutate_message(std::string& bytes, std::mt19937_64& draw) {
  using google::protobuf::UnknownField;
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(bytes) || fields.empty()) return mutate_bytes(bytes, draw);
  const auto index = static_cast<int>(draw() % fields.field_count());
  UnknownField& field = *fields.mutable_field(index);
  const std::uint64_t number = draw() >> draw() % 64;
  if (draw() % 16 == 0) {
    fields.DeleteSubrange(index, 1);
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    mutate_message(*field.mutable_length_delimited(), draw);
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(draw() % 2 == 0 ? number : number % 8 - 1);
  } else {
    return mutate_bytes(bytes, draw);
  }
  fields.SerializeToString(&bytes);
}

Pod pod_of(const char* chip, int slices) {
  Layout layout;
  layout.set_shape("2x4");
  layout.set_slices(slices);
  return {find_chip(chip), false, layout};
}

void compare(const Profile& profile, const DescribedProfile& described, const Pod& pod) {
  const Comparison comparison = compare_profile(profile, described, {}, pod, {});
  for (const Comparison::Instruction& op : comparison.ops()) {
    for (const double number : {op.count(), op.measured_s(), op.predicted_s(), op.roofline_s(), op.matmul_flops()})
      check_invariant(std::isfinite(number) && number >= 0, "an op's figures are finite and not negative");
  }
}

void replay(const Profile& profile, const DescribedProfile& described, const Pod& recorded, const Pod& pod) {
  Notices notices;
  const Program program = replay_profile(profile, described, {}, {recorded}, pod, notices).program;
  MeshSpec mesh;
  mesh.set_mesh(program.mesh());
  const Placement placement(pod.fabric, mesh, notices);
  execute(FoldedPlan(pod, placement, program, RunOptions(), notices));
}

}  // namespace
}  // namespace podsim

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  std::mt19937_64 draw(seed);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  bytes.starts_with('\n') && draw() % 8 != 0 ? podsim::mutate_message(bytes, draw) : podsim::mutate_bytes(bytes, draw);
  bytes.resize(std::min(bytes.size(), most));
  std::ranges::copy(bytes, data);
  return bytes.size();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace podsim;
  static const Pod recorded = pod_of("v5e", 1);
  static const Pod other = pod_of("v6e", 2);
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  Notices notices;
  try {
    if (const auto proto = hlo::parse_hlo_proto(bytes)) {
      lower_hlo(hlo::build_module(*proto, "fuzz.hlo.pb"), {}, recorded.device, recorded.fabric, notices);
      return 0;
    }
    const Profile profile = read_profile(bytes, std::nullopt);
    const DescribedProfile described = describe_profile(profile, {}, recorded.device);
    // One of them for each input, so that neither's refusal hides the other's faults.
    size % 2 == 0 ? compare(profile, described, recorded) : replay(profile, described, recorded, other);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
