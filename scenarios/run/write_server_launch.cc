#include "scenarios/run/write_server_launch.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/summary/stored_notices.h"
#include "engine/base/quantity.h"
#include "scenarios/input/launch/vllm/facts.h"
#include "scenarios/input/launch/vllm/write.h"
#include "scenarios/run/simulation.h"

namespace podsim {
namespace {

Summary run_once(const Simulation& simulation) { return simulation.run(false, {.finds_highest_rate = false}).summary; }

// The workload with the settings that a launch must state, and that the scenario may leave open.
ServingWorkload as_launched(const ScenarioDraft& draft, const ResolvedScenario& resolved) {
  ServingWorkload work = resolved.scenario().workload().serving();
  if (!draft.values().workload().serving().has_router() && resolved.placement().axis_size("data") > 1)
    work.set_router(ServingWorkload::LEAST_LOADED);
  work.set_max_model_len(resolved.server().model_len());
  if (const std::string& model = work.choice().model(); is_file_name(model))
    work.mutable_choice()->set_model(std::filesystem::absolute(draft.input_files().locate(model)).lexically_normal());
  return work;
}

// What no command can say: the traffic that its benchmark cannot send, and how often drafts are accepted.
ServingWorkload beside_commands(const ServingWorkload& work) {
  ServingWorkload beside;
  if (!vllm::can_benchmark(work)) {
    beside = work;
    beside.clear_choice();
    if (work.choice().images() > 0) beside.mutable_choice()->set_images(work.choice().images());
    beside.clear_max_batch();
    beside.clear_max_step_tokens();
    beside.clear_max_model_len();
    beside.clear_host_cache();
    beside.clear_speculation();
    beside.clear_server();
  }
  if (work.has_speculation()) beside.mutable_speculation()->set_acceptance(work.speculation().acceptance());
  return beside;
}

// Simulates the written launch, and refuses it if its latencies differ. This catches what the objections miss.
void check_served_alike(ScenarioDraft draft, const std::string& script, const Summary& priced) {
  constexpr double kTolerance = 0.01;
  Scenario& scenario = draft.values();
  const ServingWorkload beside = beside_commands(scenario.workload().serving());
  scenario.clear_mesh_spec();
  scenario.clear_stack();
  scenario.clear_flags();
  scenario.mutable_workload()->mutable_launch()->set_command(script);
  *scenario.mutable_workload()->mutable_launch()->mutable_serving() = beside;
  const Summary read = run_once(Simulation(std::move(draft)));
  const auto figures = [](const Summary& run) {
    return std::array{run.time_s(), run.serving().first_token().mean_s(), run.serving().per_token().mean_s()};
  };
  const auto is_near = [&](double a, double b) { return std::abs(a - b) <= kTolerance * b; };
  if (std::ranges::equal(figures(read), figures(priced), is_near)) return;
  const auto text = [&](const Summary& run) {
    return fmt::format("{} to the first token and {} for each", format_seconds(figures(run)[1]),
                       format_seconds(figures(run)[2]));
  };
  throw InputError("workload",
                   fmt::format("with the nearest settings, vLLM would take {}, and not {}", text(read), text(priced)),
                   "it has no flag for other types than a checkpoint's, a stack file, a `placement`, or most settings "
                   "of `server` and of the model; leave those out");
}

}  // namespace

std::string system_in_words(const ResolvedScenario& resolved) {
  const Fabric& fabric = resolved.pod().fabric;
  return fmt::format("{} of {} {}{}", format_count(fabric.slices(), "slice"), resolved.pod().device.chip().name(),
                     fabric.shape().text(fabric.spec().torus_dimensions()), fabric.twisted() ? ", twisted" : "");
}

std::string write_server_launch(const ScenarioDraft& draft, const ResolvedScenario& resolved, Notices& notices) {
  ScenarioDraft own = draft;
  *own.values().mutable_workload()->mutable_serving() = as_launched(draft, resolved);
  *own.values().mutable_mesh_spec() = resolved.scenario().mesh_spec();
  if (resolved.scenario().has_flags()) own.values().set_flags(resolved.scenario().flags());
  const ServingWorkload& work = own.values().workload().serving();
  const vllm::PricedServer server{work, resolved.model(), resolved.placement(), resolved.pod()};
  return resolved.placing_errors([&] {
    std::vector<Objection> objections = vllm::objections_to(server);
    InputFiles files = draft.input_files();
    if (const auto most = vllm::published_length(work.choice().model(), files); most && work.max_model_len() > *most) {
      objections.push_back(
          {"workload.serving.max_model_len", fmt::format("this model allows requests of at most {} tokens", *most),
           "give no more as `max_model_len` and in any request, or the folder of a checkpoint for longer ones"});
    }
    throw_if_any(objections);
    const Summary priced = run_once(Simulation(own));
    const Notices told = notices_of(priced);
    if (const Notices::Notice* notice = told.find(kDoesNotFit))
      throw InputError("workload", notice->text, "a server that does not start has no launch");
    const std::string script = vllm::launch_script(
        server, priced.serving(),
        fmt::format("For {}, where podsim predicts medians of {} to the first token and {} for each.",
                    system_in_words(resolved), format_seconds(priced.serving().first_token().median_s()),
                    format_seconds(priced.serving().per_token().median_s())));
    check_served_alike(own, script, priced);
    notices.add(told);
    if (work.router() != resolved.scenario().workload().serving().router())
      notices.warn(
          "router_of_vllm",
          "vLLM sends each request to its least loaded replica, so the launch is priced with `router: least_loaded`");
    if (vllm::needs_fp8_checkpoint(work.choice()))
      notices.warn("needs_fp8_checkpoint", "set the launch's MODEL to a checkpoint of this model in fp8");
    if (!vllm::can_benchmark(work))
      notices.warn(
          "launch_without_load",
          "`vllm bench serve` cannot send a log, conversations or such lengths, so the launch only starts the server");
    return script;
  });
}

}  // namespace podsim
