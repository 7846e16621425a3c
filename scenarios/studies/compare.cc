#include "scenarios/studies/compare.h"

#include <fmt/format.h>

#include "analysis/profiles/compare.h"
#include "engine/base/notices.h"
#include "scenarios/input/message_writer.h"
#include "scenarios/setup/profile_input.h"
#include "scenarios/setup/system.h"
#include "topology/placement/placement.h"

namespace podsim {

Comparison compare_scenario(ScenarioDraft draft) {
  Scenario& scenario = draft.values();
  return draft.placing_errors([&] {
    if (!scenario.workload().has_profile()) {
      throw InputError("workload", "`compare` needs measured times, and this workload has none",
                       "write `workload: {profile: {path: run.xplane.pb}}`; to compare two runs, use `podsim diff`");
    }
    InputFiles files = draft.input_files();
    Notices notices = draft.file().notices();
    fill_defaults(*scenario.mutable_system());
    const Stack stack = choose_stack(scenario, files, notices);
    const auto pod = within("system", [&] { return build_pod(*scenario.mutable_system(), files, notices, stack); });
    const ProfileWorkload& workload = scenario.workload().profile();
    const auto loaded = within("workload.profile", [&] { return load_profile(workload, pod->device, files); });
    if (scenario.mesh_spec().has_mesh()) Placement(pod->fabric, scenario.mesh_spec(), notices);  // Only to check it.
    const std::string& chip = scenario.system().chip();
    if (const auto recorded = recorded_on(workload, loaded->measured, notices);
        recorded && !is_file_name(*recorded) && !is_file_name(chip)) {
      const Chip& own =
          within("workload.profile.recorded_on", [&]() -> const Chip& { return chip_named_by(*recorded); });
      if (own.name() != chip)
        notices.warn("other_chip",
                     fmt::format("the profile is of {}, but its ops are predicted on {}", own.name(), chip));
    }
    return within("workload.profile", [&] {
      return compare_profile(loaded->measured, loaded->described, workload, *pod, scenario.mesh_spec(), notices);
    });
  });
}

}  // namespace podsim
