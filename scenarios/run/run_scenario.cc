#include "scenarios/run/run_scenario.h"

#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/outputs.h"

namespace podsim {
namespace {

bool is_file_of_a_run(const std::filesystem::path& path) {
  try {
    const Hdf5Reader file(path);
    return !file.is(kSweepFormat) && file.is_as_written();
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

Summary run_scenario(ScenarioDraft draft, const std::optional<TimelineFile>& timeline, const Progress& progress) {
  Outputs outputs(draft.file().inputs());
  const Outputs::Unnamed unnamed{is_file_of_a_run, "name the timeline with -o, or give --no-timeline"};
  if (timeline) outputs.claim(timeline->path, timeline->is_named ? std::nullopt : std::optional(unnamed));
  const Simulation simulation(std::move(draft));
  outputs.check();
  RunResult result = simulation.run(timeline.has_value(), {progress});
  if (progress) progress(1);
  if (timeline) outputs.put(timeline->path, std::move(result.file));
  outputs.commit();
  return std::move(result.summary);
}

}  // namespace podsim
