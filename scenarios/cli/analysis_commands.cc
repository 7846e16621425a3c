#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "analysis/exports/csv_export.h"
#include "analysis/exports/perfetto_export.h"
#include "analysis/page/page.h"
#include "analysis/report/diff.h"
#include "analysis/report/report.h"
#include "analysis/report/report_text.h"
#include "analysis/report/sweep_results.h"
#include "analysis/storage/output_file.h"
#include "analysis/text/json.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/scenario_changes.h"
#include "scenarios/cli/terminal.h"

namespace podsim {
namespace {

constexpr std::size_t kDevicesInTrace = 4;

// A sweep's folder stands for its table.
std::filesystem::path results_at(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  if (std::filesystem::exists(path / "results.h5", ignored)) return path / "results.h5";
  throw InputError(SourceLocation{path.string(), 0}, "this folder has no results.h5; give that of a finished sweep",
                   "");
}

std::vector<int> devices_to_trace(const Timeline& timeline, const std::vector<std::string>& asked) {
  if (asked.empty()) return timeline.telling_devices(kDevicesInTrace);
  const Timeline::Ints& ids = timeline.devices.id;
  std::vector<int> indices(ids.size());
  std::iota(indices.begin(), indices.end(), 0);
  if (asked.size() == 1 && lower_case(asked[0]) == "all") return indices;
  std::vector<bool> is_asked(ids.size());
  for (const std::string& text : asked) {
    const auto found = std::find(ids.begin(), ids.end(), to_integer(trim(text)).value_or(-1));
    if (found == ids.end()) {
      throw InputError("", "the timeline has no device " + in_quotes(text),
                       fmt::format("give all, or ids that it holds, from {} to {}", ids.front(), ids.back()));
    }
    is_asked[found - ids.begin()] = true;
  }
  std::erase_if(indices, [&](int index) { return !is_asked[index]; });
  return indices;
}

void write_trace(const Hdf5Reader& file, const Arguments& arguments) {
  check_output_path(arguments.output, arguments.subject);
  const Timeline timeline(file);
  const std::vector<int> devices = devices_to_trace(timeline, arguments.devices);
  write_whole_file(arguments.output, export_perfetto(timeline, devices));
  if (const auto left_out = timeline.summary.devices() - std::ssize(devices); left_out > 0) {
    const bool are_alike = arguments.devices.empty() && std::ssize(devices) == timeline.summary.engine().rows();
    print_note(fmt::format("note: the trace leaves out {} of {} devices{}; --devices chooses", format_count(left_out),
                           format_count(timeline.summary.devices()),
                           are_alike ? ", which behave as those in it do" : ""));
  }
  if (const double left_out = file.attribute("spans", "left_out"); left_out > 0)
    print_note(fmt::format("note: the timeline itself leaves out {:.0f} spans", left_out));
  print_result(fmt::format("Trace: {}\n", arguments.output));
}

}  // namespace

void report_command(const Arguments& arguments) {
  const Hdf5Reader file(results_at(arguments.subject));
  const bool has_page = !arguments.html.empty();
  if (has_page) check_output_path(arguments.html, results_at(arguments.subject));
  const auto print = [&](const auto& report) {
    print_result(arguments.json
                     ? to_json(report) + "\n"
                     : format_report(report) + (has_page ? fmt::format("\nPage: {}\n", arguments.html) : ""));
  };
  if (file.is(kSweepFormat)) {
    const SweepResults results(file);
    const SweepReport report = results.report();
    if (has_page) write_whole_file(arguments.html, sweep_page(results, report));
    return print(report);
  }
  std::optional<Timeline> timeline;
  if (file.is(kTimelineFormat)) timeline.emplace(file);
  const Report report = timeline ? explain(*timeline) : explain(file);
  if (has_page) write_whole_file(arguments.html, run_page(file, timeline, report));
  print_warnings(report.summary().warnings());
  print(report);
}

void diff_command(const Arguments& arguments) {
  const Hdf5Reader a(results_at(arguments.subject));
  const Hdf5Reader b(results_at(arguments.other));
  const Report first = explain(a);
  Diff diff = compare(first, explain(b));
  list_scenario_changes(a, b, diff);
  print_result(arguments.json ? to_json(diff) + "\n" : format_diff(diff));
}

void export_command(const Arguments& arguments) {
  const std::string format = lower_case(arguments.format);
  if (format != "perfetto" && format != "csv")
    throw InputError("", "there is no format " + in_quotes(arguments.format), suggest(format, {"perfetto", "csv"}));
  const Hdf5Reader file(results_at(arguments.subject));
  if (format == "perfetto") return write_trace(file, arguments);
  if (!arguments.devices.empty())
    throw InputError("", "--devices has no effect on CSV tables", "choose devices for the run, with options.devices");
  print_result(fmt::format("In {}: {}\n", arguments.output, join(export_csv(file, arguments.output))));
}

}  // namespace podsim
