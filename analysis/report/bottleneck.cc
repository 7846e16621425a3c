#include "analysis/report/bottleneck.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/summary/summary_text.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {

std::string_view part_name(const TimeCategoryStyle& category, bool is_pipeline) {
  if (is_pipeline && category.op_bound.empty()) return kPipelineBubble.part;
  return category.resource.empty() ? category.key : category.part;
}

std::string name_bottleneck(const Report& report, int critical_device) {
  if (report.time_parts().empty()) return "The run takes no time, so nothing bounds it.";
  // A device that has nothing to do waits for nobody, so as in the summary, idle time bounds nothing.
  const auto is_busy = [](const Report::Part& part) { return part.name() != style_of(TimeCategory::kIdle).key; };
  const auto largest = std::ranges::find_if(report.time_parts(), is_busy);
  if (largest == report.time_parts().end()) return "The devices are idle, so nothing bounds the run.";
  const auto share = [&](double seconds) { return format_percent(seconds / report.summary().time_s()); };
  const TimeCategoryStyle& cause = style_of_part(largest->name());
  const std::string_view bound = cause.op_bound;
  std::string sentence =
      fmt::format("The bottleneck is {}, at {} of the mean device's time", cause.bottleneck, share(largest->time_s()));

  const auto& path = report.critical_path();
  const auto op =
      std::find_if(path.begin(), path.end(), [&](const auto& row) { return bound.empty() || row.bound_by() == bound; });
  if (op == path.end()) return sentence + ".";
  const bool is_network = op->bound_by() == style_of(TimeCategory::kIci).op_bound;
  if (bound.empty() && !is_network) sentence += fmt::format("; device {} sets the pace", critical_device);
  sentence += fmt::format("; the largest {}op on the critical path is {}{} ({})", bound.empty() ? "" : "such ",
                          in_quotes(scope_tail(op->name())), op->has_job() ? " of " + printable(op->job()) : "",
                          share(op->time_s()));
  const bool is_dcn = &cause == &style_of(TimeCategory::kDcn);
  const auto link = std::ranges::find_if(
      report.hottest_links(), [&](const auto& row) { return !is_dcn || row.link().find("DCN") != std::string::npos; });
  if (is_network && link != report.hottest_links().end()) {
    sentence += fmt::format(", and the hottest {}link, {}, is {} busy", is_dcn ? "DCN " : "", link->link(),
                            format_percent(link->load()));
  }
  if (!report.summary().has_flows()) return sentence + ".";
  const auto& completion = report.summary().flows().completion();
  return fmt::format("{}. Flows complete in a median of {}, and 99% of them within {}.", sentence,
                     format_seconds(completion.median_s()), format_seconds(completion.p99_s()));
}

}  // namespace podsim
