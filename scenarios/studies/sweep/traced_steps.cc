#include "scenarios/studies/sweep/traced_steps.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "analysis/storage/output_folder.h"
#include "engine/base/hash.h"

namespace podsim {

SweepGrid grid_of_steps(const ScenarioFile& base, const std::vector<std::string>& variations,
                        std::vector<std::string> own_paths, std::vector<TracedStep> steps,
                        const std::filesystem::path& folder) {
  // A module is named by its content, so that a point that was finished stays so while its trace is the same.
  FileSet modules{"steps"};
  std::set<std::string> listed;
  std::vector<std::string> paths;
  for (TracedStep& step : steps) {
    const std::string name = fmt::format("{:016x}.mlir", mix_text(mix_text(0, step.problem), step.module));
    paths.push_back((folder / "steps" / name).string());
    std::string module = std::exchange(step.module, {});
    if (step.problem.empty() && listed.insert(name).second) modules.files.emplace_back(name, Spool(std::move(module)));
  }
  const auto count = std::ssize(steps);
  auto complete = [steps = std::move(steps), paths = std::move(paths)](int index, SweepGrid::Point& point) {
    const TracedStep& step = steps[index];
    HloWorkload& hlo = *point.draft.values().mutable_workload()->mutable_hlo();
    hlo.set_path(paths[index]);
    const Document written = Document::scalar(paths[index], {std::make_shared<const std::string>("the traced step")});
    point.draft.note_origin("workload.hlo.path", written);
    if (step.tokens && !hlo.has_tokens()) hlo.set_tokens(*step.tokens);
    if (!step.problem.empty() && !point.error) point.error = written.error(step.problem, step.hint);
  };
  SweepGrid grid(base, variations, {std::move(own_paths), std::move(complete)});
  if (grid.size() != count)
    throw InputError("sweep", "the function was not traced for the scenario's own `sweep`", "use `vary` alone");
  write_folder(folder / "steps", std::move(modules), Outputs(grid.inputs()));
  return grid;
}

}  // namespace podsim
