#include "scenarios/studies/plan/plan_text.h"

#include <fmt/format.h>

#include "analysis/summary/memory.h"
#include "analysis/summary/summary_text.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/studies/plan/limits.h"

namespace podsim {
namespace {

std::vector<std::pair<std::string, std::string>> figures_of(const PlanReport::Candidate& candidate) {
  const Summary& summary = candidate.summary();
  std::vector<std::pair<std::string, std::string>> figures = {{"chips", format_count(summary.chips())}};
  if (candidate.has_batch()) figures.emplace_back("batch", format_count(candidate.batch()));
  if (candidate.has_precision()) figures.emplace_back("precision", candidate.precision());
  const auto latency = [&](const char* name, const ServingSummary::Latency& own) {
    const bool is_named = candidate.has_percentile() && own.has_at_target_percentile_s();
    return std::pair(fmt::format("p{:g} {}", is_named ? candidate.percentile() : 99, name),
                     format_seconds(is_named ? own.at_target_percentile_s() : own.p99_s()));
  };
  if (summary.has_serving()) {
    figures.insert(figures.end(),
                   {{"a million tokens", format_usd(summary.cost_usd_per_million_tokens())},
                    {"tokens/s", format_count(std::llround(summary.tokens_per_s()))},
                    latency("first token", summary.serving().first_token()),
                    latency("each token", summary.serving().per_token()),
                    {"headroom", candidate.has_headroom() ? format_percent(candidate.headroom()) : "-"}});
    return figures;
  }
  const bool is_whole = summary.has_total_time_s();
  figures.emplace_back(is_whole || candidate.has_batch() ? "step" : "time", format_seconds(summary.time_s()));
  if (is_whole) figures.emplace_back("whole run", format_seconds(summary.total_time_s()));
  if (candidate.has_batch() && !is_whole) {
    figures.insert(figures.end(), {{"tokens/s", format_count(std::llround(summary.tokens_per_s()))},
                                   {"a million tokens", format_usd(summary.cost_usd_per_million_tokens())},
                                   {"their energy", format_metric(summary.energy_j_per_million_tokens(), "J")}});
  } else {
    figures.insert(figures.end(),
                   {{"cost", format_usd(budget_use(summary))},
                    {"energy", format_metric(is_whole ? summary.total_energy_j() : summary.energy_j(), "J")}});
  }
  figures.emplace_back("peak HBM", format_bytes(static_cast<double>(summary.hbm_peak_bytes())) +
                                       (summary.fit() == kMarginal ? " (marginal)" : ""));
  return figures;
}

// Without the words that have columns of their own.
std::string choices_of(const PlanReport::Candidate& candidate) {
  std::vector<std::string> words;
  for (const std::string_view word : split(candidate.choices(), ' ')) {
    if (!word.starts_with("batch:") && !word.starts_with("precision:")) words.emplace_back(word);
  }
  return words.empty() ? "as given" : join(words, " ");
}

std::string format_candidates(const google::protobuf::RepeatedPtrField<PlanReport::Candidate>& candidates,
                              bool with_reasons) {
  std::vector<std::vector<std::string>> rows = {{"choices"}};
  for (const auto& [title, text] : figures_of(candidates[0])) rows[0].emplace_back(title);
  for (const PlanReport::Candidate& candidate : candidates) {
    std::vector<std::string>& row = rows.emplace_back(1, choices_of(candidate));
    for (const auto& [title, text] : figures_of(candidate)) row.push_back(text);
    if (with_reasons) row.push_back(candidate.why() + (candidate.too_close_to_call() ? "; too close to call" : ""));
  }
  return format_table(rows, "l" + std::string(rows[0].size() - 1, 'r'), 2);
}

}  // namespace

std::string format_plan(const PlanReport& report) {
  std::string text = !report.candidates().empty() ? "Best first\n" + format_candidates(report.candidates(), true)
                     : report.has_stopped()
                         ? "The search ended before any choice qualified. One may still do so, with more time.\n"
                         : "Nothing fits within the limits.\n";
  if (!report.candidates().empty() && !report.candidates(0).also_on().empty()) {
    const auto& layouts = report.candidates(0).also_on();
    text += fmt::format("  The first does as well, to 1%, on {}.\n", join({layouts.begin(), layouts.end()}));
  }
  for (const PlanReport::Miss& advice : report.advice())
    text += fmt::format("  {} {} ({})\n", &advice == &report.advice(0) ? "To change that," : "Or", advice.why(),
                        advice.choices());
  if (report.frontier_size() > 1)
    text += "\nNothing that was tried is both faster and cheaper than\n" + format_candidates(report.frontier(), false);
  std::vector<std::vector<std::string>> misses;
  for (const PlanReport::Miss& miss : report.near_misses()) misses.push_back({miss.choices(), miss.why()});
  if (!misses.empty()) text += "\nNear misses\n" + format_table(misses, "", 2);
  if (report.marginal() > 0)
    text += fmt::format("\nLeft out as marginal: {}. To rank such choices too, give `marginal: true`.\n",
                        format_count(report.marginal(), "choice"));
  const std::string ending =
      report.has_stopped()          ? fmt::format("The search is not complete, since {}.", report.stopped())
      : report.is_exact()           ? "Bounds ruled out the rest."
      : report.candidates().empty() ? "The search was local; `exhaustive: true` tries every choice."
                                    : "The search was local, and no change that it tried improves the best.";
  return text + fmt::format("\nOf {} considered, {} were simulated. {}\n", format_count(report.considered(), "choice"),
                            format_count(report.simulated()), ending);
}

}  // namespace podsim
