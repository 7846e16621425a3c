#include "scenarios/studies/what_if.h"

#include <fmt/format.h>

#include "engine/base/quantity.h"

namespace podsim {
namespace {

double seconds_of(const Summary& summary) {
  return summary.has_serving() ? summary.serving().per_token().mean_s() : summary.time_s();
}

}  // namespace

void Doubling::add(const std::string& field, double rate, const char* unit) {
  if (rate > 0) settings.emplace_back("system." + field, exact_metric(2 * rate, unit));
}

std::vector<Doubling> doublings(const Simulation& simulation) {
  const Chip& chip = simulation.pod().device.chip();
  Doubling mxu{"MXU"};
  for (int i = 0; i < Chip::descriptor()->field_count(); ++i) {
    const auto* field = Chip::descriptor()->field(i);
    const std::string name(field->name());
    if (name.starts_with("peak_") && name != "peak_vector")
      mxu.add("override." + name, Chip::GetReflection()->GetDouble(chip, field), "op/s");
  }
  Doubling hbm{"HBM"};
  hbm.add("override.hbm_bandwidth", chip.hbm_bandwidth());
  Doubling ici{"ICI"};
  ici.add("override.ici_bandwidth", chip.fabric().ici_bandwidth());
  const auto& links = simulation.scenario().system().layout().links();
  for (int i = 0; i < links.size(); ++i) ici.add(fmt::format("links[{}].bandwidth", i), links[i].bandwidth());
  Doubling dcn{"DCN"};
  dcn.add("override.dcn_bandwidth", chip.fabric().dcn_bandwidth());
  return {mxu, hbm, ici, dcn};
}

WhatIf ask_what_if(const ScenarioFile& file, const Summary& summary, const std::vector<Doubling>& all,
                   const Progress& progress) {
  WhatIf answer;
  *answer.mutable_summary() = summary;
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].settings.empty()) continue;
    ScenarioFile changed = file;
    for (const auto& [field, value] : all[i].settings) changed.set(field, parse_argument(value, "--what-if"));
    const Watch watch{[&](double share) { progress((i + share) / static_cast<double>(all.size())); }};
    const Summary result = Simulation(changed).run(false, watch).summary;
    WhatIf::Row& row = *answer.add_what_if();
    row.set_doubled(all[i].part);
    row.set_time_s(result.time_s());
    row.set_speedup(seconds_of(result) > 0 ? seconds_of(summary) / seconds_of(result) : 1);
    if (result.has_bound_by()) row.set_bound_by(result.bound_by());
    if (result.has_serving()) row.set_per_token_s(seconds_of(result));
  }
  return answer;
}

}  // namespace podsim
