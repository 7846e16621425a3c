#include "scenarios/run/write_launch.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/summary/stored_notices.h"
#include "engine/base/quantity.h"
#include "models/workloads/transformer/resolve_step.h"
#include "scenarios/input/launch/maxtext/model.h"
#include "scenarios/input/launch/maxtext/tuned_kernels.h"
#include "scenarios/run/simulation.h"
#include "scenarios/run/write_server_launch.h"

namespace podsim {
namespace {

std::string flags_of(const ResolvedScenario& resolved, const TransformerStep& step, const Summary& priced) {
  const Pod& pod = resolved.pod();
  XlaSettings xla = pod.xla;
  if (const System& system = resolved.scenario().system();
      system.has_clock_state() && pod.device.chip().has_standard_clock())
    xla.clock_state = system.clock_state() == Chip::STANDARD ? XlaSettings::kStandardClock : XlaSettings::kHighestClock;
  if (!step.choice().collective_matmul()) xla.collective_matmul_mib = XlaSettings::kNoCollectiveMatmul;
  const bool has_all_to_all =
      std::ranges::any_of(priced.collectives(), [](const auto& row) { return row.kind() == "all_to_all"; });
  xla.overlaps_all_to_all = xla.overlaps_all_to_all && has_all_to_all;
  return xla_flags_of(xla, pod.device.chip(), pod.fabric.slices() > 1);
}

Launch launch_of(const ResolvedScenario& resolved, const Summary& priced, LaunchForm form, const Notices& told) {
  const Scenario& scenario = resolved.scenario();
  if (scenario.workload().transformer().phase() != TransformerWorkload::TRAIN || !scenario.workload().has_transformer())
    throw InputError("workload", "only a transformer's training step can be written for MaxText, and a server for vLLM",
                     "use `workload.transformer`, or `workload.serving` with `--to launch`");
  const Pod& pod = resolved.pod();
  TransformerStep step = resolve_step(scenario.workload().transformer(), resolved.model(), resolved.placement(), pod);
  const std::string block = within("workload.transformer.model", [&] { return decoder_block_of(step.model); });
  std::vector<Objection> objections = objections_to(step, block, pod);
  if (scenario.mesh_spec().has_placement())
    objections.push_back({"placement", "MaxText lays its mesh on the devices as JAX does", "leave `placement` out"});

  const DeviceModel launched(pod.device.chip(), false, launched_vmem_kib(pod.xla, pod.device.chip()) * 1024);
  step.kernels = tuned_kernels(step, *resolved.program(), launched);
  if (priced.has_whole_run())
    step.work.mutable_checkpoints()->set_every_steps(
        std::llround(priced.whole_run().checkpoint_every_s() / priced.time_s()));
  Launch launch = maxtext_launch_of(step, resolved.placement(), form, objections);
  if (told.find(kFineTuning) != nullptr) {
    launch.fine_tunes = true;
    launch.config.text = kFineTuningConfig;
  }
  if (priced.fit() == kDoesNotFit)
    objections.push_back({"workload", told.find(kDoesNotFit)->text, "`podsim plan --launch` finds settings that fit"});
  throw_if_any(objections);
  launch.flags.text = flags_of(resolved, step, priced);
  return launch;
}

// Simulates the written launch, and refuses it if its step differs. This catches what the objections miss.
void check_read_back(ScenarioDraft draft, const Launch& launch, const Summary& priced, Notices& notices) {
  constexpr double kTolerance = 0.01;
  Scenario& scenario = draft.values();
  scenario.clear_workload();
  scenario.clear_mesh_spec();
  scenario.clear_flags();
  scenario.mutable_system()->clear_clock_state();
  scenario.mutable_workload()->mutable_launch()->set_command(launch_script(launch, ""));
  const Summary read = Simulation(std::move(draft)).run(false).summary;
  if (priced.has_total_time_s() && std::abs(read.total_time_s() / priced.total_time_s() - 1) > kTolerance) {
    notices.warn(
        "checkpoints_not_written",
        fmt::format("the launch saves as often as suits your `checkpoints`, which it cannot state. With podsim's "
                    "default storage and failures, its run would take {} and not {}",
                    format_seconds(read.total_time_s()), format_seconds(priced.total_time_s())));
  }
  const auto peak = static_cast<double>(read.hbm_peak_bytes());
  const auto priced_peak = static_cast<double>(priced.hbm_peak_bytes());
  if (std::abs(read.time_s() / priced.time_s() - 1) <= kTolerance && std::abs(peak / priced_peak - 1) <= kTolerance)
    return;
  throw InputError("workload",
                   fmt::format("with the nearest settings, MaxText's step would take {} and {}, and not {} and {}",
                               format_seconds(read.time_s()), format_bytes(peak), format_seconds(priced.time_s()),
                               format_bytes(priced_peak)),
                   "to price that job, use `workload: {launch: {command: ...}}` with: " + launch_in_short(launch));
}

}  // namespace

std::string write_launch(const ScenarioDraft& draft, LaunchForm form, Notices& notices) {
  ScenarioDraft own = draft;
  if (own.values().workload().transformer().choice().has_routing_skew()) {
    notices.warn("even_routing", "a launch cannot say how tokens are routed, so it is priced without `routing_skew`");
    own.values().mutable_workload()->mutable_transformer()->mutable_choice()->clear_routing_skew();
  }
  const Simulation simulation(own);
  const ResolvedScenario& resolved = simulation.resolved();
  if (resolved.scenario().workload().has_serving() && form == LaunchForm::kCommand)
    return write_server_launch(own, resolved, notices);
  const bool can_be_written = resolved.scenario().workload().has_transformer();
  const Summary priced = can_be_written ? simulation.run(false).summary : Summary();
  notices.add(notices_of(priced));
  const Launch launch = resolved.placing_errors([&] { return launch_of(resolved, priced, form, notices); });
  resolved.placing_errors([&] { check_read_back(own, launch, priced, notices); });

  if (const Notices::Notice* lacking = notices.find(kKeysNotWritten)) notices.warn(kKeysNotWritten, lacking->text);
  if (notices.find("ignored_flag") != nullptr || notices.find("ignored_key") != nullptr)
    notices.warn("ignored_not_written", "the launch lacks the keys and flags that podsim ignores");
  if (const Document* type = launch.keys.find("lora.lora_weight_qtype")) {
    notices.warn("base_requantised",
                 fmt::format("the launch has MaxText quantise the base to {} itself, so its weights will differ from "
                             "those of a quantised checkpoint, such as AWQ's or GPTQ's",
                             type->text));
  }
  if (launch.release.kind != Document::Kind::kNull) {
    notices.warn("needs_later_maxtext",
                 fmt::format("only MaxText {} or later runs this as it was predicted{}", launch.release.text,
                             form == LaunchForm::kConfig ? ", so give podsim that `release` with this config" : ""));
  }
  const std::string remark =
      fmt::format("For {}, where podsim predicts {} a step and a peak of {}{}.", system_in_words(resolved),
                  format_seconds(priced.time_s()), format_bytes(static_cast<double>(priced.hbm_peak_bytes())),
                  priced.fit() == "fits" ? "" : ", which may not fit");
  return form == LaunchForm::kCommand ? launch_script(launch, remark) : launch_config(launch, remark);
}

}  // namespace podsim
