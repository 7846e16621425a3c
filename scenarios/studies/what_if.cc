#include "scenarios/studies/what_if.h"

#include <array>

namespace podsim {
namespace {

// Each of these doubles the rates of one part of `pod` in `system`, and says whether the pod has that part.
bool double_mxu(const Pod& pod, System& system) {
  const Chip& chip = pod.device.chip();
  const auto& reflection = *Chip::GetReflection();
  bool has_part = false;
  for (int i = 0; i < Chip::descriptor()->field_count(); ++i) {
    const auto* field = Chip::descriptor()->field(i);
    const std::string_view name = field->name();
    if (!name.starts_with("peak_") || name == "peak_vector" || !reflection.HasField(chip, field)) continue;
    reflection.SetDouble(system.mutable_override(), field, 2 * reflection.GetDouble(chip, field));
    has_part = true;
  }
  return has_part;
}

bool double_hbm(const Pod& pod, System& system) {
  system.mutable_override()->set_hbm_bandwidth(2 * pod.device.chip().hbm_bandwidth());
  return true;
}

bool double_ici(const Pod& pod, System& system) {
  const FabricSpec& spec = pod.device.chip().fabric();
  bool has_part = spec.has_ici_bandwidth();
  if (has_part) system.mutable_override()->mutable_fabric()->set_ici_bandwidth(2 * spec.ici_bandwidth());
  if (spec.has_z_bandwidth()) system.mutable_override()->mutable_fabric()->set_z_bandwidth(2 * spec.z_bandwidth());
  Layout& layout = *system.mutable_layout();
  if (layout.topology().has_path()) {
    layout.clear_topology();
    *layout.mutable_links() = pod.layout.links();
  }
  for (CustomLink& link : *layout.mutable_links()) {
    if (!link.has_bandwidth()) continue;
    link.set_bandwidth(2 * link.bandwidth());
    has_part = true;
  }
  return has_part;
}

bool double_dcn(const Pod& pod, System& system) {
  system.mutable_override()->mutable_fabric()->set_dcn_bandwidth(2 * pod.device.chip().fabric().dcn_bandwidth());
  if (pod.layout.has_dcn_core()) system.mutable_layout()->set_dcn_core(2 * pod.layout.dcn_core());
  return true;
}

struct Doubling {
  const char* part;
  bool (*apply)(const Pod&, System&);
};
constexpr std::array kDoublings = {Doubling{"MXU", double_mxu}, Doubling{"HBM", double_hbm},
                                   Doubling{"ICI", double_ici}, Doubling{"DCN", double_dcn}};

double seconds_of(const Summary& summary) {
  return summary.has_serving() ? summary.serving().per_token().mean_s() : summary.time_s();
}

}  // namespace

void prepare_for_what_if(ScenarioDraft& draft) {
  if (draft.values().workload().has_fleet())
    throw InputError("", "--what-if doubles rates that a fleet's life does not depend on",
                     "sweep its failure rates instead");
  draft.share_inputs();
}

WhatIf ask_what_if(const ScenarioDraft& draft, const Summary& summary, const Progress& progress) {
  const ResolvedScenario resolved(draft);
  WhatIf answer;
  *answer.mutable_summary() = summary;
  for (int i = 0; i < std::ssize(kDoublings); ++i) {
    ScenarioDraft changed = draft;
    if (!kDoublings[i].apply(resolved.pod(), *changed.values().mutable_system())) continue;
    const Watch watch{.progress = [&](double share) { progress((i + share) / static_cast<double>(kDoublings.size())); },
                      .finds_highest_rate = false};
    const Summary result = Simulation(std::move(changed)).run(false, watch).summary;
    WhatIf::Row& row = *answer.add_what_if();
    row.set_doubled(kDoublings[i].part);
    row.set_time_s(result.time_s());
    row.set_speedup(seconds_of(result) > 0 ? seconds_of(summary) / seconds_of(result) : 1);
    if (result.has_bound_by()) row.set_bound_by(result.bound_by());
    if (result.has_serving()) row.set_per_token_s(seconds_of(result));
  }
  return answer;
}

}  // namespace podsim
