#include "scenarios/api/podsim.h"

#include "analysis/text/json.h"
#include "analysis/text/scalars.h"
#include "scenarios/run/failure.h"
#include "scenarios/run/run_scenario.h"

namespace podsim {
namespace {

Summary run(const SimulationRequest& request) {
  const std::string name = request.scenario.empty() ? "scenario" : request.scenario.string();
  ScenarioFile file =
      request.text.empty() ? ScenarioFile::load(request.scenario) : ScenarioFile(decode_text(request.text, name), name);
  for (const std::string& setting : request.settings) file.set(setting);
  return run_scenario(ScenarioDraft(file),
                      request.timeline.empty() ? std::nullopt : std::optional(TimelineFile{request.timeline}));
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
