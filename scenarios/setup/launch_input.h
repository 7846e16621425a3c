#pragma once

#include "engine/base/notices.h"
#include "scenarios/setup/front_ends.h"

// A launch is translated into a server or a MaxText run, and a MaxText run into a transformer. Errors name fields of
// the scenario.
namespace podsim {

// Puts a server or a MaxText run in place of each launch, and makes a run's flags the scenario's. The system is built
// after this.
void expand_launches(ScenarioDraft& draft, InputFiles& files, Notices& notices);

// What becomes of a choice that the run leaves to MaxText's defaults.
enum class MaxTextDefaults : std::uint8_t { kFilledIn, kLeftOpen };

// Puts a transformer and its meshes in place of the draft's MaxText run.
void translate_maxtext(ScenarioDraft& draft, const Fabric& fabric, MaxTextDefaults defaults, InputFiles& files,
                       Notices& notices);

// Warns of what MaxText would stop at, in a run that has been translated and lowered.
void warn_of_refusals(const LoweredWorkload& lowered, const Pod& pod, Notices& notices);

}  // namespace podsim
