#include "analysis/page/page.h"

#include <map>
#include <nlohmann/json.hpp>

#include "analysis/page/fleet_data.h"
#include "analysis/page/serving_data.h"
#include "analysis/page/sweep_data.h"
#include "analysis/page/timeline_data.h"
#include "analysis/profiles/comparison_text.h"
#include "analysis/report/bottleneck.h"
#include "analysis/report/report_text.h"
#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "analysis/text/json.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kRowsInTable = 2000;

// By the names of a report's parts, and by what bounds an op.
Json category_colours() {
  Json colours;
  colours.emplace(std::string(kPipelineBubble.part), kPipelineBubble.colour);
  for (const TimeCategoryStyle& style : kTimeCategoryStyles) {
    colours.emplace(std::string(part_name(style, false)), style.colour);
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
  Json faults = Json::array();
  for (const FaultInterval& fault : read_faults(file))
    faults.push_back({{"name", fault.name}, {"factor", fault.factor}, {"start", fault.start_s}, {"end", fault.end_s}});
  Report listed = report;  // The page has a bar for the parts, and a table of links that follows its cursor.
  listed.clear_time_parts();
  listed.clear_hottest_links();
  const double seconds = report.summary().time_s();
  return page_with({
      {"title", system_title(report.summary())},
      {"fabricName", file.has("fabric") ? file.text("fabric") : ""},
      {"summary", json_of(report.summary())},
      {"summaryText", format_summary(report.summary())},
      {"bottleneck", report.bottleneck()},
      {"faultSentence", fault_sentence(report)},
      {"faults", faults},
      {"parts", parts},
      {"recomputedSeconds", report.recomputed_s()},
      {"sections", sections_data(sections_of(listed, kRowsInTable, [](const std::string& name) { return name; }))},
      {"scenario", file.scenario()},
      {"timeline", timeline ? timeline_data(*timeline) : Json()},
      {"serving", file.is(kServingFormat) ? serving_data(file, seconds) : Json()},
      {"fleet", file.is(kFleetFormat) ? fleet_data(file, seconds) : Json()},
  });
}

std::string sweep_page(const SweepResults& results, const SweepReport& report) {
  return page_with(sweep_data(results, report));
}

std::string comparison_page(const Comparison& comparison) {
  constexpr std::size_t kMostDots = 3000;
  std::map<std::string_view, const Comparison::Instruction*> named;  // A kind has the name of its largest miss.
  for (const Comparison::Instruction& op : comparison.ops()) named.try_emplace(op.name(), &op);
  Json kinds = Json::array();
  for (const Comparison::Total& kind : comparison.kinds()) {
    if (kinds.size() == kMostDots) break;
    const Comparison::Instruction& op = *named.at(kind.name());
    kinds.push_back({{"name", name_of_kind(kind)},
                     {"category", op.category()},
                     {"measured", json_number(kind.measured_s(), 4)},
                     {"predicted", json_number(kind.predicted_s(), 4)},
                     {"differs", kind.differs()},
                     {"reason", op.reason()},
                     {"source", op.source()}});
  }
  return page_with({
      {"comparison", comparison.chip()},
      {"headline", headline_of(comparison)},
      {"kinds", kinds},
      {"sections", sections_data(sections_of(comparison, kRowsInTable))},
      {"warnings", std::vector<std::string>(comparison.warnings().begin(), comparison.warnings().end())},
  });
}

}  // namespace podsim
