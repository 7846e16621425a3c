#include "scenarios/api/podsim.h"

#include "analysis/storage/output_file.h"
#include "analysis/text/json.h"
#include "analysis/text/scalars.h"
#include "scenarios/run/failure.h"
#include "scenarios/run/simulation.h"

namespace podsim {
namespace {

Summary run(const SimulationRequest& request) {
  ScenarioFile file = request.text.empty() ? ScenarioFile::load(request.scenario)
                                           : ScenarioFile(decode_text(request.text),
                                                          request.scenario.empty() ? "scenario" : request.scenario);
  for (const std::string& setting : request.settings) file.set(setting);
  const bool has_timeline = !request.timeline.empty();
  if (has_timeline) check_output_path(request.timeline, request.scenario);
  const Simulation simulation(file);
  if (has_timeline) simulation.resolved().check_output(request.timeline);
  RunResult result = simulation.run(has_timeline);
  if (has_timeline) write_whole_file(request.timeline, result.file);
  return std::move(result.summary);
}

}  // namespace

SimulationResult simulate(const SimulationRequest& request) {
  try {
    const Summary summary = run(request);
    SimulationResult result{summary.time_s(),
                            !summary.has_fits() || summary.fits(),
                            {},
                            {summary.warnings().begin(), summary.warnings().end()},
                            to_json(summary)};
    for_each_scalar(summary, [&](const std::string& name, const std::string& /*text*/, std::optional<double> number) {
      if (number) result.numbers[name] = *number;
    });
    return result;
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    throw SimulationError(static_cast<SimulationError::Kind>(failure.kind), failure.message);
  }
}

}  // namespace podsim
