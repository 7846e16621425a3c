#include "scenarios/setup/profile_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/profiles/readers.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/setup/system.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// The profiler writes plugins/profile/<date and time>/<host>.xplane.pb, with a trace of each host beside it.
std::string file_in_profiler_folder(const std::string& name, InputFiles& files, std::vector<std::string>& warnings) {
  constexpr int kDeepest = 4;
  const fs::path folder = files.locate(name);
  std::map<fs::path, std::vector<fs::path>> sessions;
  std::error_code ignored;
  for (auto entry = fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied, ignored);
       entry != fs::recursive_directory_iterator(); entry.increment(ignored)) {
    if (entry.depth() == kDeepest) entry.disable_recursion_pending();
    if (entry->is_regular_file(ignored) && looks_like_profile(entry->path().filename().string()))
      sessions[entry->path().parent_path()].push_back(entry->path());
  }
  if (sessions.empty()) {
    throw InputError("path", fmt::format("the folder {} holds no profile", folder.string()),
                     "give the folder that jax.profiler.trace wrote to, or an .xplane.pb or .trace.json.gz file");
  }
  std::vector<fs::path>& hosts = sessions.rbegin()->second;
  const auto is_xplane = [](const fs::path& path) {
    return path.filename().string().find(".xplane.") != std::string::npos;
  };
  if (std::ranges::any_of(hosts, is_xplane)) std::erase_if(hosts, std::not_fn(is_xplane));
  const fs::path chosen = fs::path(name) / std::ranges::min(hosts).lexically_relative(folder);
  if (sessions.size() > 1 || hosts.size() > 1) {
    warnings.push_back(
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

bool has_same_cables(const Layout& a, const Layout& b) {
  return a.shape() == b.shape() && a.twisted() == b.twisted() && std::ranges::equal(a.wrap(), b.wrap());
}

// The recorded chip is modelled as the system's is: ideally or not, and in the same clock state.
RecordedSystem recorded_system(const std::string& name, const System& system, InputFiles& files) {
  System recorded;
  recorded.set_ideal(system.ideal());
  const bool is_slice = !is_file_name(name) && to_integer(name.substr(name.rfind('-') + 1)).has_value();
  if (is_slice) {
    recorded.set_slice(name);
  } else {
    recorded.set_chip(name);
    recorded.mutable_layout()->set_shape("1x1");
  }
  Warnings ignored;
  std::unique_ptr<Pod> pod = build_pod(recorded, files, ignored);
  if (system.has_clock_state() && pod->device.chip().has_standard_clock()) {
    recorded.set_clock_state(system.clock_state());
    pod = build_pod(recorded, files, ignored);
  }
  return {pod->device, !is_slice || has_same_cables(recorded.layout(), system.layout())};
}

LoadedProfile read_and_describe(const ProfileWorkload& workload, const DeviceModel& device, InputFiles& files) {
  std::error_code ignored;
  std::vector<std::string> warnings;
  const std::string name = fs::is_directory(files.locate(workload.path()), ignored)
                               ? file_in_profiler_folder(workload.path(), files, warnings)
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
  loaded.measured.warnings.insert(loaded.measured.warnings.end(), warnings.begin(), warnings.end());
  loaded.measured.chip = chip_of(loaded.measured);
  loaded.described = describe_profile(loaded.measured, workload, device);
  return loaded;
}

}  // namespace

std::shared_ptr<const LoadedProfile> load_profile(const ProfileWorkload& workload, const DeviceModel& device,
                                                  InputFiles& files) {
  return files.parse_once(workload.SerializeAsString(), [&] { return read_and_describe(workload, device, files); });
}

ReplayedStep lower_profile(ProfileWorkload& workload, const System& system, const Pod& pod, InputFiles& files) {
  const auto shared = load_profile(workload, pod.device, files);
  const LoadedProfile& loaded = *shared;
  const bool is_assumed = !workload.has_recorded_on() && !loaded.measured.chip;
  if (!workload.has_recorded_on() && loaded.measured.chip) workload.set_recorded_on(*loaded.measured.chip);
  RecordedSystem recorded{pod.device, true};
  if (!is_assumed) {
    try {
      recorded = recorded_system(workload.recorded_on(), system, files);
    } catch (const InputError& error) {
      if (error.location()) throw;
      throw InputError("recorded_on", error.what(), error.hint());
    }
  } else if (!system.has_override()) {
    workload.set_recorded_on(system.chip());
  }
  recorded.has_same_wiring = recorded.has_same_wiring && system.layout().slices() == 1;
  ReplayedStep step = replay_profile(loaded.measured, loaded.described, workload, recorded, pod);
  if (is_assumed) {
    step.program.add_assumptions(
        "the profile does not name its chip, so it is taken to be of this system; to scale its times from another, "
        "give "
        "workload.profile.recorded_on");
  }
  return step;
}

}  // namespace podsim
