#include "analysis/summary/serving_results.h"
#include "models/workloads/transformer/architecture.h"
#include "scenarios/run/experiment.h"

namespace podsim {
namespace {

constexpr const char* kField = "workload.serving";

class ServingExperiment final : public Experiment {
 public:
  ServingExperiment(const ResolvedScenario& resolved, Warnings& warnings) : resolved_(resolved) {
    within(kField, [&] { step_costs(warnings).prefill(1, 1); });  // Refuses a mesh or a type that cannot work.
    if (resolved_.pod().faults.changes().size() > 1) {
      throw InputError("system.faults", "serving reuses step times, so its faults cannot come or go",
                       "leave out `at` and `until`");
    }
    if (!resolved_.pod().faults.empty() && resolved_.placement().axis_size("data") > 1) {
      warnings.add("with faults, every replica is given the pace of the slowest; serve on one to see its own");
    }
  }

  RunResult run(Warnings warnings, const std::string* scenario_text, const Watch& /*watch*/) const override {
    StepCosts costs = step_costs(warnings);
    const auto capacity = static_cast<double>(resolved_.pod().device.hbm_capacity());
    const ServingOutcome outcome = within(kField, [&] {
      return serve(resolved_.scenario().workload().serving(), resolved_.requests(), costs, capacity, warnings);
    });
    RunResult result{summarize_serving(resolved_.pod(), outcome, count_parameters(resolved_.model()),
                                       resolved_.scenario().system().billing(), warnings)};
    result.summary.set_mesh(resolved_.placement().text());
    result.summary.mutable_engine()->set_events(costs.events());
    if (scenario_text != nullptr) result.file = build_serving_file(outcome, result.summary, *scenario_text);
    return result;
  }

 private:
  StepCosts step_costs(Warnings& warnings) const {
    const Scenario& scenario = resolved_.scenario();
    return {resolved_.pod(),
            resolved_.placement(),
            scenario.options().run(),
            resolved_.model(),
            scenario.workload().serving().choice(),
            warnings};
  }

  const ResolvedScenario& resolved_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_serving(const ResolvedScenario& resolved, Warnings& warnings) {
  return std::make_unique<ServingExperiment>(resolved, warnings);
}

}  // namespace podsim
