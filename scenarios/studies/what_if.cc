#include "scenarios/studies/what_if.h"

#include <array>

namespace podsim {
namespace {

// Each of these doubles the rates of one part in `system`, and says whether the chip has that part.
bool double_mxu(const Chip& chip, System& system) {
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

bool double_hbm(const Chip& chip, System& system) {
  system.mutable_override()->set_hbm_bandwidth(2 * chip.hbm_bandwidth());
  return true;
}

bool double_ici(const Chip& chip, System& system) {
  bool has_part = chip.fabric().has_ici_bandwidth();
  if (has_part) system.mutable_override()->mutable_fabric()->set_ici_bandwidth(2 * chip.fabric().ici_bandwidth());
  for (CustomLink& link : *system.mutable_layout()->mutable_links()) {
    if (!link.has_bandwidth()) continue;
    link.set_bandwidth(2 * link.bandwidth());
    has_part = true;
  }
  return has_part;
}

bool double_dcn(const Chip& chip, System& system) {
  system.mutable_override()->mutable_fabric()->set_dcn_bandwidth(2 * chip.fabric().dcn_bandwidth());
  return true;
}

struct Doubling {
  const char* part;
  bool (*apply)(const Chip&, System&);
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
  const Chip chip = ResolvedScenario(draft).pod().device.chip();
  WhatIf answer;
  *answer.mutable_summary() = summary;
  for (int i = 0; i < std::ssize(kDoublings); ++i) {
    ScenarioDraft changed = draft;
    if (!kDoublings[i].apply(chip, *changed.values().mutable_system())) continue;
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
