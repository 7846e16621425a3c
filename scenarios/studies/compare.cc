#include "scenarios/studies/compare.h"

#include <fmt/format.h>

#include "analysis/profiles/compare.h"
#include "analysis/storage/output_file.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/setup/profile_input.h"
#include "scenarios/setup/system.h"
#include "topology/placement/placement.h"

namespace podsim {

Comparison compare_scenario(ScenarioDraft draft, const std::filesystem::path& output) {
  Scenario& scenario = draft.values();
  return draft.placing_errors([&] {
    if (!scenario.workload().has_profile()) {
      throw InputError("workload", "`compare` needs measured times, and this workload has none",
                       "write `workload: {profile: {path: run.xplane.pb}}`; to compare two runs, use `podsim diff`");
    }
    InputFiles files = draft.input_files();
    Warnings warnings;
    fill_defaults(*scenario.mutable_system());
    const auto pod = within("system", [&] { return build_pod(*scenario.mutable_system(), files, warnings); });
    const ProfileWorkload& workload = scenario.workload().profile();
    const auto loaded = within("workload.profile", [&] { return load_profile(workload, pod->device, files); });
    if (!output.empty()) {
      for (const auto& [name, fingerprint] : files.fingerprints()) check_output_path(output, files.locate(name));
    }
    if (scenario.mesh_spec().has_mesh()) Placement(pod->fabric, scenario.mesh_spec(), warnings);  // Only to check it.
    Comparison comparison = within("workload.profile", [&] {
      return compare_profile(loaded->measured, loaded->described, workload, *pod, scenario.mesh_spec());
    });
    const std::string& chip = scenario.system().chip();
    if (const auto recorded = recorded_on(workload, loaded->measured, warnings);
        recorded && !is_file_name(*recorded) && !is_file_name(chip)) {
      const Chip& own =
          within("workload.profile.recorded_on", [&]() -> const Chip& { return chip_named_by(*recorded); });
      if (own.name() != chip)
        warnings.add(fmt::format("the profile is of {}, but its ops are predicted on {}", own.name(), chip));
    }
    for (const std::string& warning : warnings.all()) comparison.add_warnings(warning);
    return comparison;
  });
}

}  // namespace podsim
