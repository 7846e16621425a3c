#include "scenarios/setup/profile_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/profiles/readers.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/setup/system.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// The profiler writes plugins/profile/<date and time>/<host>.xplane.pb, with a trace of each host beside it.
std::string file_in_profiler_folder(const std::string& name, InputFiles& files, Notices& notices) {
  const fs::path folder = files.locate(name);
  std::map<fs::path, std::vector<fs::path>> sessions;
  for (const fs::path& profile : files.profiles_in(name)) sessions[profile.parent_path()].push_back(profile);
  if (sessions.empty()) {
    throw InputError("path", fmt::format("the folder {} holds no profile", folder.string()),
                     "give the folder that jax.profiler.trace wrote to, or an .xplane.pb or .trace.json.gz file");
  }
  std::vector<fs::path>& hosts = sessions.rbegin()->second;
  const auto is_xplane = [](const fs::path& path) {
    return path.filename().string().find(".xplane.") != std::string::npos;
  };
  if (std::ranges::any_of(hosts, is_xplane)) std::erase_if(hosts, std::not_fn(is_xplane));
  const fs::path chosen = fs::path(name) / hosts.front();
  if (sessions.size() > 1 || hosts.size() > 1) {
    notices.warn("several_profiles",
                 fmt::format("the folder holds several profiles; that of the newest session's first host is read: {}",
                             printable(chosen.string())));
  }
  return chosen.string();
}

// The profiler says "TPU v6 Lite" for v6e, and "TPU v5" for v5p.
std::optional<std::string> chip_of(const Profile& profile) {
  if (!profile.chip) return std::nullopt;
  const std::string name = replace_all(replace_all(spelling_key(*profile.chip), "tpu", ""), "lite", "e");
  const std::map<std::string, std::string> renamed = {{"v4e", "v4i"},  {"v5", "v5p"},    {"v6", "v6e"},
                                                      {"v7", "tpu7x"}, {"v7x", "tpu7x"}, {"7x", "tpu7x"}};
  const std::string own = renamed.contains(name) ? renamed.at(name) : name;
  const bool is_known = std::ranges::any_of(all_chips(), [&](const Chip& chip) { return chip.name() == own; });
  return is_known ? std::optional(own) : std::nullopt;
}

std::unique_ptr<Pod> quietly_built(System system, InputFiles& files, const Stack& stack = {}) {
  Notices ignored;
  return build_pod(system, files, ignored, stack);
}

// One chip, modelled as the system's is: ideally or not, with its constants, and in its clock state.
System one_chip(const std::string& chip, const System& system) {
  System own = system;
  own.clear_slice();
  own.set_chip(chip);
  own.clear_override();
  if (system.override().has_calibration())
    *own.mutable_override()->mutable_calibration() = system.override().calibration();
  own.clear_layout();
  fill_defaults(*own.mutable_layout());
  own.mutable_layout()->set_shape("1x1");
  return own;
}

std::optional<NamedSlice> slice_named_by(const std::string& name) {
  const bool is_slice = !is_file_name(name) && to_integer(name.substr(name.rfind('-') + 1)).has_value();
  return is_slice ? std::optional(find_slice(name)) : std::nullopt;
}

Shape usual_shape(const FabricSpec& spec, int devices) {
  const int chips = (devices + spec.devices_per_chip() - 1) / spec.devices_per_chip();
  const std::vector<Shape> shapes = legal_shapes(spec, chips);
  return shapes.empty() ? Shape::parse(std::to_string(chips)) : shapes.front();
}

// The pod that recorded a profile. It is the scenario's system without faults and overrides, unless `name` or the count
// of devices that the profile has `shown` says otherwise.
std::unique_ptr<Pod> recorded_pod(const std::string& name, std::optional<int> shown, const System& system,
                                  const Pod& pod, InputFiles& files) {
  const std::optional<NamedSlice> slice = slice_named_by(name);
  System recorded = one_chip(slice ? slice->chip->name() : name, system);
  const Chip chip = quietly_built(recorded, files)->device.chip();
  const bool is_own_chip = is_same_hardware(chip, quietly_built(one_chip(system.chip(), system), files)->device.chip());
  if (is_own_chip) recorded.set_chip(system.chip());  // It may be a file with other constants.

  int per_slice = pod.fabric.devices_per_slice();
  const int devices = std::min(shown.value_or(slice ? 1 : per_slice), pod.fabric.devices());
  Layout& layout = *recorded.mutable_layout();
  if (!slice && is_own_chip && devices % per_slice == 0) {
    layout = pod.layout;
    layout.clear_faults();
  } else {
    const Shape shape = slice ? slice->shape : usual_shape(chip.fabric(), devices);
    layout.set_shape(shape.text());
    per_slice = shape.count() * chip.fabric().devices_per_chip();
  }
  layout.set_slices((devices + per_slice - 1) / per_slice);
  return quietly_built(recorded, files, pod.stack);
}

LoadedProfile read_and_describe(const ProfileWorkload& workload, const DeviceModel& device, InputFiles& files) {
  std::error_code ignored;
  Notices notices;
  const std::string name = fs::is_directory(files.locate(workload.path()), ignored)
                               ? file_in_profiler_folder(workload.path(), files, notices)
                               : workload.path();
  std::string content = within("path", [&] { return files.read(name, kLargestTrace - 1); });
  LoadedProfile loaded;
  try {
    loaded.measured =
        read_profile(std::move(content), workload.has_device() ? std::optional(workload.device()) : std::nullopt);
  } catch (InputError& error) {
    if (error.field().empty()) error.locate({files.locate(name).string(), 0});
    throw;
  }
  loaded.measured.notices.add(notices);
  loaded.measured.chip = chip_of(loaded.measured);
  loaded.described = describe_profile(loaded.measured, workload, device);
  return loaded;
}

}  // namespace

std::shared_ptr<const LoadedProfile> load_profile(const ProfileWorkload& workload, const DeviceModel& device,
                                                  InputFiles& files) {
  return files.parse_once(workload.SerializeAsString(), [&] { return read_and_describe(workload, device, files); });
}

std::optional<std::string> recorded_on(const ProfileWorkload& workload, const Profile& profile, Notices& notices) {
  if (workload.has_recorded_on()) return workload.recorded_on();
  if (!profile.chip) {
    notices.warn("assumed_recording_chip",
                 "the profile does not name its chip, so it is taken to be of this system's, without faults and "
                 "overrides; to say otherwise, give workload.profile.recorded_on");
  }
  return profile.chip;
}

const Chip& chip_named_by(const std::string& recorded_on) {
  const std::optional<NamedSlice> slice = slice_named_by(recorded_on);
  return slice ? *slice->chip : find_chip(recorded_on);
}

ReplayedStep lower_profile(const Scenario& scenario, const Pod& pod, InputFiles& files, Notices& notices) {
  const ProfileWorkload& workload = scenario.workload().profile();
  const auto loaded = load_profile(workload, pod.device, files);
  const std::string name = recorded_on(workload, loaded->measured, notices).value_or(scenario.system().chip());
  std::unique_ptr<Pod> recorded;
  try {
    recorded = recorded_pod(name, devices_shown(loaded->measured, loaded->described), scenario.system(), pod, files);
  } catch (const InputError& error) {
    if (error.location()) throw;
    throw InputError("recorded_on", error.what(), error.hint());
  }
  // The scenario's mesh is that of the recording too, where it fits.
  std::optional<MeshSpec> mesh;
  if (recorded->fabric.shape() == pod.fabric.shape() &&
      recorded->fabric.devices_per_slice() == pod.fabric.devices_per_slice()) {
    mesh = scenario.mesh_spec();
    if (recorded->fabric.slices() != pod.fabric.slices()) mesh->clear_dcn_mesh();
  }
  ShardedStep step = replay_profile(loaded->measured, loaded->described, workload, {*recorded, mesh}, pod, notices);
  return {std::move(step), std::move(recorded)};
}

}  // namespace podsim
