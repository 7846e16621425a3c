#include "scenarios/studies/plan/plan_text.h"

#include <fmt/format.h>

#include "analysis/summary/summary_text.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "scenarios/studies/plan/plan.h"

namespace podsim {
namespace {

std::string format_candidates(const google::protobuf::RepeatedPtrField<PlanReport::Candidate>& candidates,
                              bool with_reasons) {
  std::vector<std::vector<std::string>> rows = {{"choices", "chips", "time", "cost", "energy", "peak HBM"}};
  for (const PlanReport::Candidate& candidate : candidates) {
    const Summary& summary = candidate.summary();
    const std::string why = candidate.why() + (candidate.too_close_to_call() ? "; too close to call" : "");
    rows.push_back({candidate.choices(), format_count(summary.chips()), format_seconds(summary.time_s()),
                    format_usd(budget_use(summary)), format_metric(summary.energy_j(), "J"),
                    format_bytes(static_cast<double>(summary.hbm_peak_bytes())), with_reasons ? why : ""});
  }
  return format_table(rows, "lrrrrr", 2);
}

}  // namespace

std::string format_plan(const PlanReport& report) {
  std::string text = report.candidates().empty() ? "Nothing fits within the limits.\n"
                                                 : "Best first\n" + format_candidates(report.candidates(), true);
  if (report.frontier_size() > 1)
    text += "\nNothing is both faster and cheaper than\n" + format_candidates(report.frontier(), false);
  std::vector<std::vector<std::string>> misses;
  for (const PlanReport::Miss& miss : report.near_misses()) misses.push_back({miss.choices(), miss.why()});
  if (!misses.empty()) text += "\nNear misses\n" + format_table(misses, "", 2);
  return text + fmt::format("\nOf {} choices, {} were simulated; bounds ruled out the rest.\n",
                            format_count(report.considered()), format_count(report.simulated()));
}

}  // namespace podsim
