#include "scenarios/studies/plan/limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/summary/memory.h"
#include "analysis/summary/summary_text.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

// Covers the rounding to three digits, so that a limit which is raised to the printed figure is met.
double rounded_up(double value) { return value * 1.005; }

void add_memory_violations(const Summary& summary, const char* at_least, double margin, bool allows_marginal,
                           std::vector<Violation>& all) {
  const auto peak = static_cast<double>(summary.hbm_peak_bytes());
  const auto capacity = static_cast<double>(summary.hbm_capacity_bytes());
  const double ratio = peak / (capacity * (1 - margin));
  const auto lacks = [&](Violation::Kind kind, double times, const std::string& why) {
    all.push_back({kind, times, why, "make the job smaller: even the leanest choice " + why});
  };
  if (peak > capacity)
    lacks(Violation::kMemory, ratio, fmt::format("needs {}{} more HBM", at_least, format_bytes(peak - capacity)));
  if (const auto missing = static_cast<double>(summary.serving().missing_hbm_bytes()); missing > 0 && peak <= capacity)
    lacks(Violation::kMemory, 1 + missing / capacity, fmt::format("needs {} more HBM to start", format_bytes(missing)));
  if (summary.has_host_capacity_bytes() && summary.host_peak_bytes() > summary.host_capacity_bytes()) {
    const auto needed = static_cast<double>(summary.host_peak_bytes());
    const auto had = static_cast<double>(summary.host_capacity_bytes());
    lacks(Violation::kHostMemory, needed / had,
          fmt::format("needs {} more memory on each host", format_bytes(needed - had)));
  }
  if (peak <= capacity && ratio > 1) {
    all.push_back({Violation::kMargin, ratio,
                   fmt::format("leaves {} of HBM free, under hbm_margin", format_percent(1 - peak / capacity)),
                   fmt::format("lower hbm_margin to {:g}", std::floor(1000 * (1 - peak / capacity)) / 1000)});
  }
  if (peak <= capacity && summary.fit() == kMarginal && !allows_marginal) {
    const auto most = static_cast<double>(summary.hbm_peak_range_bytes(1));
    all.push_back({Violation::kMarginal, most / capacity,
                   fmt::format("takes {}, but is marginal: it may need {} more HBM", format_seconds(summary.time_s()),
                               format_bytes(most - capacity)),
                   "give `marginal: true`, and compile the winner ahead of time to be sure that it fits"});
  }
}

void add_target_violation(const ServingSummary& served, const ServingWorkload::Target& target,
                          std::vector<Violation>& all) {
  if (!served.has_meets_target() || served.meets_target()) return;
  Violation violation{Violation::kTarget, 1.001, "misses its latency target in " + served.missed()};
  const auto add = [&](const char* field, double wanted, const ServingSummary::Latency& got) {
    if (served.missed().find(field) == std::string::npos) return;
    if (wanted > 0) violation.ratio = std::max(violation.ratio, got.at_target_percentile_s() / wanted);
    violation.remedy += fmt::format("{} {} to {}", violation.remedy.empty() ? "raise the target's" : " and its", field,
                                    format_seconds(rounded_up(got.at_target_percentile_s())));
  };
  add("first_token", target.first_token(), served.first_token());
  add("per_token", target.per_token(), served.per_token());
  add("token_gap", target.token_gap(), served.longest_gap());
  violation.why += ", by " + format_percent(violation.ratio - 1);
  all.push_back(std::move(violation));
}

}  // namespace

double budget_use(const Summary& summary) {
  return summary.has_total_cost_usd() ? summary.total_cost_usd() : summary.cost_usd();
}

std::vector<Violation> violations_of(const Summary& summary, bool is_bound, const PlanRequest& request,
                                     const Workload& workload) {
  const char* at_least = is_bound ? "at least " : "";
  std::vector<Violation> all;
  add_memory_violations(summary, at_least, workload.has_serving() || is_bound ? 0 : request.hbm_margin(),
                        request.has_marginal() ? request.marginal() : request.has_hbm_margin(), all);
  const auto limit = [&](Violation::Kind kind, const char* field, double allowed, const char* verb, double needed,
                         auto format) {
    if (allowed == 0 || needed <= allowed) return;
    all.push_back({kind, needed / allowed, fmt::format("{} {}{}, over {}", verb, at_least, format(needed), field),
                   fmt::format("raise {} to {}{}", field, at_least, format(rounded_up(needed)))});
  };
  limit(Violation::kStepTime, "max_time", request.max_time(), "takes", summary.time_s(), format_seconds);
  limit(Violation::kDeadline, "deadline", request.deadline(), "takes", summary.total_time_s(), format_seconds);
  limit(Violation::kBudget, "max_cost", request.max_cost(), "costs", budget_use(summary), format_usd);
  add_target_violation(summary.serving(), workload.serving().target(), all);
  return all;
}

}  // namespace podsim
