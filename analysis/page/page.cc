#include "analysis/page/page.h"

#include <nlohmann/json.hpp>

#include "analysis/page/timeline_data.h"
#include "analysis/profiles/comparison_text.h"
#include "analysis/report/report_text.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "analysis/text/json.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kRowsInTable = 25;

// By the names of a report's parts, and by what bounds an op.
Json category_colours() {
  Json colours;
  colours.emplace(std::string(kPipelineBubble.part), kPipelineBubble.colour);
  for (const TimeCategoryStyle& style : kTimeCategoryStyles) {
    colours.emplace(std::string(style.part), style.colour);
    colours.emplace(std::string(style.op_bound), style.colour);
  }
  return colours;
}

std::string page_with(Json data) {
  data["colours"] = category_colours();
  const std::vector<std::string> markup = {
#include "analysis/page/web.html.inc"
  };
  const std::vector<std::string> styles = {
#include "analysis/page/web.css.inc"
  };
  const std::vector<std::string> scripts = {
#include "analysis/page/web.js.inc"
  };
  const std::string page = replace_all(replace_all(markup.front(), "/* styles */", join(styles, "\n")), "/* scripts */",
                                       join(scripts, "\n"));
  return replace_all(page, "/* data */", json_for_script(data));  // Last, since it holds the user's text.
}

Json sections_data(const std::vector<Section>& sections) {
  Json list = Json::array();
  for (const Section& section : sections)
    list.push_back({{"title", section.title}, {"alignment", section.alignment}, {"rows", section.rows}});
  return list;
}

}  // namespace

std::string run_page(const Hdf5Reader& file, const std::optional<Timeline>& timeline, const Report& report) {
  Json parts = Json::array();
  for (const auto& part : report.time_parts()) parts.push_back(json_of(part));
  return page_with({
      {"title", system_title(report.summary())},
      {"summary", json_of(report.summary())},
      {"summaryText", timeline ? "" : format_summary(report.summary())},
      {"bottleneck", report.bottleneck()},
      {"parts", parts},
      {"sections", sections_data(sections_of(report, kRowsInTable))},
      {"scenario", file.text("scenario")},
      {"timeline", timeline ? timeline_data(*timeline) : Json()},
  });
}

std::string sweep_page(const SweepResults& results, const SweepReport& report) {
  const SweepResults::Prices prices = results.prices();
  Json columns;
  for (const char* name : {"status", "message", "chip", "bound_by"}) columns[name] = results.texts(name);
  for (const char* name :
       {"chips", "baseline_point", "time_s", "tokens_per_s", "images_per_s", "examples_per_s", "mfu",
        "scaling_efficiency", "cost_usd", "fleet.optical.availability.mean", "fleet.fixed.availability.mean",
        "serving.first_token.p99_s", "serving.per_token.p99_s", "serving.token_gap.p99_s"})
    columns[name] = json_numbers(results.numbers(name), 6);
  Json values = Json::array();
  for (const std::string& name : results.varied()) values.push_back(results.texts(name));
  return page_with({
      {"sweep", json_of(report)},
      {"sections", sections_data({section_of(report)})},
      {"varied", results.varied()},
      {"values", values},
      {"columns", columns},
      {"seconds", json_numbers(prices.seconds, 6)},
      {"dollars", json_numbers(prices.dollars, 6)},
  });
}

std::string comparison_page(const Comparison& comparison) {
  constexpr std::size_t kMostDots = 3000;
  constexpr double kShortestShown = 1e-7;
  Json dots = Json::array();
  for (const Comparison::Instruction& op : comparison.ops()) {
    if (dots.size() == kMostDots) break;
    if (std::min(op.measured_s(), op.predicted_s()) < kShortestShown) continue;
    dots.push_back({{"name", op.name()},
                    {"category", op.category()},
                    {"count", op.count()},
                    {"measured", json_number(op.measured_s(), 4)},
                    {"predicted", json_number(op.predicted_s(), 4)},
                    {"reason", op.reason()},
                    {"source", op.source()}});
  }
  return page_with({
      {"comparison", comparison.chip()},
      {"headline", headline_of(comparison)},
      {"dots", dots},
      {"sections", sections_data(sections_of(comparison, kRowsInTable))},
      {"warnings", std::vector<std::string>(comparison.warnings().begin(), comparison.warnings().end())},
  });
}

}  // namespace podsim
