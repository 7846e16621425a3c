#include "analysis/report/bottleneck.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/summary/summary_text.h"
#include "analysis/summary/time_categories.h"
#include "engine/base/text.h"

namespace podsim {

std::string name_bottleneck(const Report& report, int critical_device) {
  if (report.time_parts().empty()) return "The run takes no time, so nothing bounds it.";
  const auto share = [&](double seconds) { return format_percent(seconds / report.summary().time_s()); };
  const Report::Part& largest = report.time_parts(0);
  const TimeCategoryStyle& cause = style_of_part(largest.name());
  const std::string_view bound = cause.op_bound;
  std::string sentence =
      fmt::format("The bottleneck is {}, at {} of the mean device's time", cause.bottleneck, share(largest.time_s()));

  const auto& path = report.critical_path();
  const auto op =
      std::find_if(path.begin(), path.end(), [&](const auto& row) { return bound.empty() || row.bound_by() == bound; });
  if (op == path.end()) return sentence + ".";
  const bool is_network = op->bound_by() == style_of(TimeCategory::kIci).op_bound;
  if (bound.empty() && !is_network) sentence += fmt::format("; device {} sets the pace", critical_device);
  sentence += fmt::format("; the largest {}op on the critical path is {} ({})", bound.empty() ? "" : "such ",
                          in_quotes(scope_tail(op->name())), share(op->time_s()));
  if (is_network && !report.hottest_links().empty()) {
    sentence += fmt::format(", and the hottest link, {}, is {} busy", report.hottest_links(0).link(),
                            format_percent(report.hottest_links(0).load()));
  }
  return sentence + ".";
}

}  // namespace podsim
