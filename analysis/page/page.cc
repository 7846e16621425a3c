#include "analysis/page/page.h"

#include "analysis/page/timeline_data.h"
#include "analysis/report/report_text.h"
#include "analysis/summary/summary_text.h"
#include "analysis/text/json.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kRowsInTable = 25;

std::string page_with(const std::string& data) {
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
  return replace_all(page, "/* data */", data);  // Last, since it holds the user's text.
}

std::string section_data(const Section& section) {
  return json_object(
      {{"title", json_string(section.title)},
       {"alignment", json_string(section.alignment)},
       {"rows", json_list(section.rows.size(), [&](std::size_t row) { return json_strings(section.rows[row]); })}});
}

}  // namespace

std::string run_page(const Hdf5Reader& file, const std::optional<Timeline>& timeline, const Report& report) {
  const std::vector<Section> sections = sections_of(report, kRowsInTable);
  return page_with(json_object({
      {"title", json_string(system_title(report.summary()))},
      {"summary", to_json(report.summary())},
      {"summaryText", json_string(timeline ? "" : format_summary(report.summary()))},
      {"bottleneck", json_string(report.bottleneck())},
      {"parts", json_list(report.time_parts_size(),
                          [&](std::size_t i) { return to_json(report.time_parts(static_cast<int>(i))); })},
      {"sections", json_list(sections.size(), [&](std::size_t i) { return section_data(sections[i]); })},
      {"scenario", json_string(file.text("scenario"))},
      {"timeline", timeline ? timeline_data(*timeline) : "null"},
  }));
}

std::string sweep_page(const SweepResults& results, const SweepReport& report) {
  const SweepResults::Prices prices = results.prices();
  std::vector<std::pair<std::string_view, std::string>> columns;
  for (const char* name : {"status", "message", "chip", "bound_by"})
    columns.emplace_back(name, json_strings(results.texts(name)));
  for (const char* name : {"chips", "baseline_point", "time_s", "tokens_per_s", "images_per_s", "examples_per_s", "mfu",
                           "scaling_efficiency", "cost_usd", "fleet.optical.availability.mean",
                           "fleet.fixed.availability.mean", "serving.first_token.p99_s", "serving.per_token.p99_s"})
    columns.emplace_back(name, json_numbers(results.numbers(name), 6));
  const std::vector<std::string>& varied = results.varied();
  return page_with(json_object({
      {"sweep", to_json(report)},
      {"sections", "[" + section_data(section_of(report)) + "]"},
      {"varied", json_strings(varied)},
      {"values", json_list(varied.size(), [&](std::size_t i) { return json_strings(results.texts(varied[i])); })},
      {"columns", json_object(columns)},
      {"seconds", json_numbers(prices.seconds, 6)},
      {"dollars", json_numbers(prices.dollars, 6)},
  }));
}

}  // namespace podsim
