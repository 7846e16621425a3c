#include "analysis/profiles/comparison_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using ComparedTotals = google::protobuf::RepeatedPtrField<Comparison::Total>;

constexpr int kComparedRowsInTerminal = 10;
constexpr std::size_t kLongestOpName = 56;

// A path is known by its end, and an op by its start.
std::string cut_to_fit(std::string_view name, bool keeps_end) {
  if (name.size() <= kLongestOpName) return printable(name);
  std::size_t at = keeps_end ? name.size() - kLongestOpName + 3 : kLongestOpName - 3;
  while (at > 0 && is_utf8_tail(name[at])) --at;
  return keeps_end ? "..." + printable(name.substr(at)) : printable(name.substr(0, at)) + "...";
}

std::string percent_of(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "";
}

std::string error_of(const Comparison::Total& total) {
  return total.measured_s() > 0 ? fmt::format("{:+.0f}%", 100 * (total.predicted_s() / total.measured_s() - 1)) : "";
}

double missed_in_all(const Comparison& comparison) {
  double missed = 0;
  for (const Comparison::Total& kind : comparison.kinds()) missed += kind.missed_s();
  return missed;
}

Section kinds_section(const Comparison& comparison, int rows) {
  Section section{"The ops that miss most, summed over all runs",
                  "rlrrrrrl",
                  {{"rank", "op", "runs", "measured", "predicted", "error", "of all error", "what differs"}}};
  const double missed = missed_in_all(comparison);
  for (const Comparison::Total& kind : comparison.kinds()) {
    if (std::ssize(section.rows) > rows) break;
    section.rows.push_back({std::to_string(section.rows.size()), name_of_kind(kind),
                            fmt::format("{:.0f}", kind.count()), format_seconds(kind.measured_s()),
                            format_seconds(kind.predicted_s()), error_of(kind), percent_of(kind.missed_s(), missed),
                            kind.has_differs() ? kind.differs() : "within 10%"});
  }
  return section;
}

Section totals_section(std::string title, const std::string& heading, const ComparedTotals& totals, double all,
                       int rows) {
  Section section{std::move(title), "lrrrrrl", {{heading, "runs", "share", "measured", "predicted", "error", ""}}};
  for (const Comparison::Total& total : totals) {
    if (std::ssize(section.rows) > rows) break;
    const double measured = total.measured_s();
    section.rows.push_back({cut_to_fit(total.name(), heading == "line"), fmt::format("{:.0f}", total.count()),
                            percent_of(measured, all), format_seconds(measured), format_seconds(total.predicted_s()),
                            error_of(total), total.needs_lengths() ? "needs lengths" : ""});
  }
  return section;
}

Section roofline_section(const Comparison& comparison, int rows) {
  Section section{
      "Far from the roofline, summed over all runs", "lrrrl", {{"op", "share", "measured", "roofline", "why"}}};
  for (const Comparison::Total& total : comparison.far_from_roofline()) {
    if (std::ssize(section.rows) > rows) break;
    section.rows.push_back({name_of_kind(total), percent_of(total.measured_s(), comparison.measured_s()),
                            format_seconds(total.measured_s()), format_seconds(total.roofline_s()), total.reason()});
  }
  return section;
}

Section modules_section(const Comparison& comparison, int rows) {
  Section section{"Modules", "lrrl", {{"module", "runs", "typical", "predicted from"}}};
  for (const Comparison::Module& module : comparison.modules()) {
    if (std::ssize(section.rows) > rows) break;
    section.rows.push_back({cut_to_fit(module.name(), false), fmt::format("{:.0f}", module.executions()),
                            format_seconds(module.typical_s()), module.has_proto() ? "its proto" : "its ops' text"});
  }
  return section;
}

Section sparse_core_section(const Comparison& comparison, int rows) {
  Section section{
      "On the SparseCores, beside the ops above, summed over all runs", "lrr", {{"op", "runs", "measured"}}};
  for (const Comparison::Instruction& op : comparison.sparse_core_ops()) {
    if (std::ssize(section.rows) > rows) break;
    section.rows.push_back({cut_to_fit(op.name(), false), fmt::format("{:.0f}", op.count()),
                            format_seconds(op.count() * op.measured_s())});
  }
  return section;
}

}  // namespace

std::string name_of_kind(const Comparison::Total& kind) {
  const std::string name = cut_to_fit(kind.name(), false);
  return kind.instructions() > 1 ? fmt::format("{} and {} like it", name, kind.instructions() - 1) : name;
}

std::string headline_of(const Comparison& comparison) {
  const bool leaves_some_out =
      std::ranges::any_of(comparison.ops(), [](const Comparison::Instruction& op) { return op.needs_lengths(); });
  return fmt::format(
      "Over all their runs, one device's ops took {}, and are predicted to take {} on {}. Weighted by time, an op is "
      "off by {:.0f}%{}.",
      format_seconds(comparison.measured_s()), format_seconds(comparison.predicted_s()), comparison.chip(),
      100 * comparison.weighted_error(), leaves_some_out ? ", without those that need lengths" : "");
}

std::vector<Section> sections_of(const Comparison& comparison, int rows) {
  const double all = comparison.measured_s();
  std::vector<Section> sections = {
      kinds_section(comparison, rows), modules_section(comparison, rows),
      totals_section("By category, summed over all runs", "category", comparison.categories(), all, rows)};
  if (std::ranges::any_of(comparison.ops(), [](const Comparison::Instruction& op) { return op.has_source(); }))
    sections.push_back(totals_section("By source line, summed over all runs", "line", comparison.sources(), all, rows));
  sections.push_back(roofline_section(comparison, rows));
  sections.push_back(sparse_core_section(comparison, rows));
  std::erase_if(sections, [](const Section& section) { return section.rows.size() == 1; });
  return sections;
}

std::string format_comparison(const Comparison& comparison) {
  std::string text = headline_of(comparison) + "\n";
  for (const Section& section : sections_of(comparison, kComparedRowsInTerminal))
    text += fmt::format("\n{}\n{}", section.title, format_table(section.rows, section.alignment, 2));
  return text;
}

}  // namespace podsim
