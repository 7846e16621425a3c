#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "analysis/exports/csv_export.h"
#include "analysis/exports/perfetto_export.h"
#include "analysis/exports/serving_trace.h"
#include "analysis/page/page.h"
#include "analysis/report/report.h"
#include "analysis/report/report_text.h"
#include "analysis/report/sweep_results.h"
#include "analysis/summary/stored_notices.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/input/results_file.h"
#include "scenarios/studies/diff_runs.h"

namespace podsim {
namespace {

constexpr std::size_t kDevicesInTrace = 4;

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

struct ReportCommand {
  std::string path;
  std::string html;
  ResultPrinter result;
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    app.add_option("timeline", path, "A run's .h5 file, or a sweep's folder")->required();
    app.add_option("--html", html, "Also write a page that opens offline");
    result.define_flag(app);
    notices.define_flag(app);
  }

  void run() const {
    const ResultsFile file(results_at(path));
    const bool has_page = !html.empty();
    Output page(has_page ? html : "-", file.inputs());
    if (has_page && !page.is_file() && result.json)
      throw InputError("", "the page and the JSON cannot both go to standard output", "give the page a name");
    const auto print = [&](const auto& report) {
      if (has_page && !page.is_file()) return;
      result.print(report, format_report(report) + (has_page ? fmt::format("\nPage: {}\n", html) : ""));
    };
    if (file.is(kSweepFormat)) {
      const SweepResults results(file);
      const SweepReport report = results.report();
      if (has_page) page.write(sweep_page(results, report));
      return print(report);
    }
    std::optional<Timeline> timeline;
    if (file.is(kTimelineFormat)) timeline.emplace(file);
    const Report report = timeline ? explain(*timeline) : explain(file);
    if (has_page) page.write(run_page(file, timeline, report));
    notices.print(notices_of(report.summary()));
    print(report);
  }
};

struct DiffCommand {
  std::string path_a;
  std::string path_b;
  ResultPrinter result;

  void define_flags(CLI::App& app) {
    app.add_option("a", path_a, "The first run's .h5 file")->required();
    app.add_option("b", path_b, "The second run's")->required();
    result.define_flag(app);
  }

  void run() const {
    const Diff diff = diff_runs(path_a, path_b);
    result.print(diff, format_diff(diff));
  }
};

struct ExportCommand {
  std::string path;
  std::string format;
  std::string output;
  std::vector<std::string> devices;

  void define_flags(CLI::App& app) {
    app.add_option("timeline", path, "A run's .h5 file")->required();
    app.add_option("--format", format, "perfetto or csv")->required();
    app.add_option("-o,--output", output, "The trace's file, or the tables' folder")->required();
    app.add_option("--devices", devices, "For Perfetto: ids, as in 0,5,9, or all; default: a few that differ")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void run() const {
    const std::string chosen = lower_case(format);
    if (chosen != "perfetto" && chosen != "csv")
      throw InputError("", "there is no format " + in_quotes(format), suggest(chosen, {"perfetto", "csv"}));
    const ResultsFile file(results_at(path));
    if (chosen == "perfetto") return write_trace(file);
    if (!devices.empty())
      throw InputError("", "--devices has no effect on CSV tables", "choose devices for the run, with options.devices");
    print_text(fmt::format("In {}: {}\n", output, join(export_csv(file, output, Outputs(file.inputs())))));
  }

  void write_trace(const ResultsFile& file) const {
    Output trace(output, file.inputs());
    if (file.is(kServingFormat) && !devices.empty())
      throw InputError("", "--devices has no effect on a serving run", "its trace shows every replica");
    trace.write(file.is(kServingFormat) ? export_serving_trace(file) : trace_of_program(file));
    if (trace.is_file()) print_text(fmt::format("Trace: {}\n", output));
  }

  Spool trace_of_program(const Hdf5Reader& file) const {
    const Timeline timeline(file);
    const std::vector<int> traced = devices_to_trace(timeline, devices);
    if (const auto left_out = timeline.summary.devices() - std::ssize(traced); left_out > 0) {
      const bool are_alike = devices.empty() && std::ssize(traced) == timeline.summary.engine().rows();
      print_note(fmt::format("note: the trace leaves out {} of {} devices{}; --devices chooses", format_count(left_out),
                             format_count(timeline.summary.devices()),
                             are_alike ? ", which behave as those in it do" : ""));
    }
    if (const double left_out = file.attribute("spans", "left_out"); left_out > 0)
      print_note(fmt::format("note: the timeline itself leaves out {:.0f} spans", left_out));
    return export_perfetto(timeline, traced);
  }
};

}  // namespace

void add_analysis_commands(CLI::App& app) {
  add_command<ReportCommand>(app, "report", "Say why a run took as long as it did");
  add_command<DiffCommand>(app, "diff", "Compare two runs");
  add_command<ExportCommand>(app, "export", "Hand a run to other tools");
}

}  // namespace podsim
