#include "analysis/summary/serving_results.h"
#include "models/workloads/transformer/architecture.h"
#include "scenarios/input/table.h"
#include "scenarios/run/experiment.h"
#include "scenarios/setup/model_choice.h"

namespace podsim {
namespace {

constexpr const char* kField = "workload.serving";

std::vector<Request> read_requests(const ServingWorkload& workload, InputFiles& files) {
  constexpr int kLongest = 10'000'000;
  if (workload.has_requests() || workload.has_input_tokens() || workload.has_output_tokens() ||
      workload.has_length_spread()) {
    throw InputError("path", "the trace already gives the requests and their lengths",
                     "leave out `requests`, the token counts and `length_spread`");
  }
  const std::string text = within("path", [&] { return files.read_text(workload.path(), kLargestDocument); });
  std::vector<Request> requests;
  read_table(text, files.locate(workload.path()).string(), {"arrival_s", "input_tokens", "output_tokens"},
             [&](const TableRow& row) {
               const Request& request = requests.emplace_back(Request{
                   row.instant(0), static_cast<int>(row.count(1, kLongest)), static_cast<int>(row.count(2, kLongest))});
               if (request.input_tokens == 0 || request.output_tokens == 0)
                 throw row.error(request.input_tokens == 0 ? 1 : 2, "a request has no tokens", "give 1 or more");
             });
  if (requests.empty()) throw InputError("path", "the trace has no requests", "add a row");
  return requests;
}

PlacedModel place_served_model(const Setting& setting) {
  ServingWorkload& workload = *setting.scenario.mutable_workload()->mutable_serving();
  TransformerWorkload step = decode_step_of(workload.choice());
  PlacedModel placed =
      place_model(step, kField, *setting.scenario.mutable_mesh_spec(), setting.pod, setting.files, setting.warnings);
  *workload.mutable_choice() = step.choice();
  return placed;
}

class ServingExperiment final : public Experiment {
 public:
  explicit ServingExperiment(const Setting& setting) : setting_(setting), placed_(place_served_model(setting)) {
    ServingWorkload& workload = *setting.scenario.mutable_workload()->mutable_serving();
    within(kField, [&] {
      const std::array given = {workload.has_requests_per_s(), workload.has_concurrency(), workload.has_path()};
      if (std::count(given.begin(), given.end(), true) != 1) {
        throw InputError("", "the arrivals must be given once",
                         "give one of `requests_per_s`, `concurrency` and `path`");
      }
      requests_ = workload.has_path() ? read_requests(workload, setting.files) : draw_requests(workload);
      step_costs(setting.warnings).prefill(1, 1);  // Refuses a mesh or a type that cannot work.
    });
    if (setting.pod.faults.changes().size() > 1) {
      throw InputError("system.faults", "serving reuses step times, so its faults cannot come or go",
                       "leave out `at` and `until`");
    }
    if (!setting.pod.faults.empty() && placed_.placement.axis_size("data") > 1) {
      setting.warnings.add("with faults, every replica is given the pace of the slowest; serve on one to see its own");
    }
  }

  RunResult run(const std::string* scenario_text, const Watch& /*watch*/) const override {
    Warnings warnings = setting_.warnings;
    StepCosts costs = step_costs(warnings);
    const auto capacity = static_cast<double>(setting_.pod.device.hbm_capacity());
    const ServingOutcome outcome = within(
        kField, [&] { return serve(setting_.scenario.workload().serving(), requests_, costs, capacity, warnings); });
    RunResult result{summarize_serving(setting_.pod, outcome, count_parameters(placed_.model),
                                       setting_.scenario.system().billing(), warnings)};
    result.summary.set_mesh(placed_.placement.text());
    result.summary.mutable_engine()->set_events(costs.events());
    if (scenario_text != nullptr) result.file = build_serving_file(outcome, result.summary, *scenario_text);
    return result;
  }

 private:
  StepCosts step_costs(Warnings& warnings) const {
    const Scenario& scenario = setting_.scenario;
    return {setting_.pod,
            placed_.placement,
            scenario.options().run(),
            placed_.model,
            scenario.workload().serving().choice(),
            warnings};
  }

  Setting setting_;
  PlacedModel placed_;
  std::vector<Request> requests_;
};

}  // namespace

std::unique_ptr<Experiment> prepare_serving(const Setting& setting) {
  return std::make_unique<ServingExperiment>(setting);
}

}  // namespace podsim
