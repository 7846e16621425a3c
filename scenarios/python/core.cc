// The module podsim._core, which passes text to and from the package. Its types are in podsim/_core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "analysis/page/page.h"
#include "analysis/profiles/comparison_text.h"
#include "analysis/report/report.h"
#include "analysis/report/report_text.h"
#include "analysis/report/sweep_results.h"
#include "analysis/storage/output_folder.h"
#include "analysis/storage/outputs.h"
#include "analysis/storage/version.h"
#include "analysis/summary/summary_text.h"
#include "analysis/text/json.h"
#include "analysis/text/utf8.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/cli/command_line.h"
#include "scenarios/input/results_file.h"
#include "scenarios/run/failure.h"
#include "scenarios/run/run_scenario.h"
#include "scenarios/run/write_launch.h"
#include "scenarios/setup/hlo_input.h"
#include "scenarios/studies/calibration/calibrate.h"
#include "scenarios/studies/compare.h"
#include "scenarios/studies/diff_runs.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/plan.h"
#include "scenarios/studies/sweep/sweep.h"
#include "scenarios/studies/sweep/traced_steps.h"
#include "scenarios/studies/what_if.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;
namespace nb = nanobind;

// One call, as the thread that does it and the thread that waits for it both see it.
class Background {
 public:
  double share_done() const { return share_done_; }
  void cancel() { is_cancelled_ = true; }

  void report(double share_done) {
    if (is_cancelled_) throw MachineError("the call was cancelled");
    share_done_ = share_done;
  }

  Progress progress() {
    return [this](double share_done) { report(share_done); };
  }

 private:
  std::atomic<double> share_done_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

// A scenario's file, or text that stands for it, with settings as for --set.
struct Source {
  fs::path path;
  std::optional<std::string> text;
  std::vector<std::string> settings;

  ScenarioFile load() const {
    ScenarioFile file = text ? ScenarioFile(*text, path) : ScenarioFile::load(path);
    for (const std::string& setting : settings) file.set(setting);
    return file;
  }
};

// An InputLog as Python keeps it: its paths, and its recorded fingerprints.
using Inputs = std::pair<std::vector<fs::path>, std::string>;

Inputs inputs_in(const InputLog& log) {
  Inputs inputs{{}, as_utf8(log.recorded())};
  for (const auto& [path, entry] : log.entries()) inputs.first.push_back(fs::absolute(path));
  return inputs;
}

// A result in each of its forms.
struct Output {
  std::string json;
  std::string text;
  std::string file;  // A page, a chip file or a launch.
  Inputs inputs;     // That the file may not be saved over.
  Notices notices;   // Those that the JSON lacks.
};

std::vector<std::string> warnings_in(const Output& output) {
  std::vector<std::string> texts;
  for (const auto& [code, level, text] : output.notices.all()) {
    if (level == Notices::Level::kWarning) texts.push_back(as_utf8(text));
  }
  return texts;
}

Output run_source(Background& job, const Source& source, const std::optional<fs::path>& timeline) {
  const ScenarioFile file = source.load();
  const Summary summary = run_scenario(
      ScenarioDraft(file), timeline ? std::optional(TimelineFile{*timeline}) : std::nullopt, job.progress());
  return {to_json(summary), format_summary(summary), "", inputs_in(*file.inputs())};
}

Output what_if_source(Background& job, const Source& source) {
  constexpr double kFirstRun = 0.2;  // Of five.
  ScenarioDraft draft(source.load());
  prepare_for_what_if(draft);
  const Summary summary = run_scenario(draft, std::nullopt, [&](double share) { job.report(kFirstRun * share); });
  const WhatIf answer =
      ask_what_if(draft, summary, [&](double share) { job.report(std::lerp(kFirstRun, 1.0, share)); });
  return {to_json(answer), format_summary(summary) + format_what_if(answer)};
}

Output launch_source(const Source& source) {
  const ScenarioFile file = source.load();
  Notices notices;
  std::string launch = write_launch(ScenarioDraft(file), LaunchForm::kCommand, notices);
  return {"", "", std::move(launch), inputs_in(*file.inputs()), std::move(notices)};
}

// The built-in chip that the system has or starts from, and the axes of its whole mesh.
std::pair<std::string, std::vector<std::pair<std::string, int>>> describe_target(const Source& source) {
  const ResolvedScenario resolved(ScenarioDraft(source.load()));
  std::vector<std::pair<std::string, int>> axes;
  for (const MeshAxis& axis : resolved.placement().axes()) axes.emplace_back(axis.name, axis.size());
  return {resolved.pod().device.chip().generation(), std::move(axes)};
}

void sweep_scenario(Background& job, const Source& source, const std::vector<std::string>& variations,
                    const fs::path& folder, bool timelines, int threads) {
  run_sweep(SweepGrid(source.load(), variations), {folder, Shard(), thread_count(threads), timelines}, job.progress());
}

void sweep_steps(Background& job, const Source& source, const std::vector<std::string>& variations,
                 std::vector<std::string> own_paths, std::vector<TracedStep> steps, const fs::path& folder,
                 bool timelines, int threads) {
  run_sweep(grid_of_steps(source.load(), variations, std::move(own_paths), std::move(steps), folder),
            {folder, Shard(), thread_count(threads), timelines}, job.progress());
}

Output plan_scenario(Background& job, const Source& source, int threads) {
  const ScenarioFile file = source.load();
  const PlanReport report = plan(file, {thread_count(threads), job.progress()});
  return {to_json(report), "", "", inputs_in(*file.inputs())};
}

Output calibrate_source(Background& job, const Source& source, bool cross_validate, int threads) {
  const Measurements measured(source.path, thread_count(threads), source.text);
  Calibrated fitted = calibrate(measured, cross_validate, thread_count(threads), job.progress());
  return {to_json(fitted.report), format_calibration(fitted.report), std::move(fitted.chip_file),
          inputs_in(*measured.inputs()), measured.notices()};
}

Output diff_files(const fs::path& a, const fs::path& b) {
  const Diff diff = diff_runs(a, b);
  return {to_json(diff), format_diff(diff)};
}

Output compare_profile(const Source& source) {
  const ScenarioFile file = source.load();
  const Comparison comparison = compare_scenario(ScenarioDraft(file));
  return {to_json(comparison), format_comparison(comparison), comparison_page(comparison), inputs_in(*file.inputs())};
}

Output report_run(const fs::path& path) {
  const ResultsFile file(path);
  std::optional<Timeline> timeline;
  if (file.is(kTimelineFormat)) timeline.emplace(file);
  const Report report = timeline ? explain(*timeline) : explain(file);
  return {to_json(report), format_report(report), run_page(file, timeline, report), inputs_in(*file.inputs())};
}

void save_file(const fs::path& path, std::string content, const Inputs& inputs) {
  const auto log = std::make_shared<InputLog>(inputs.second);
  for (const fs::path& input : inputs.first) log->add(input);
  Outputs outputs(log);
  outputs.claim(path);
  outputs.put(path, std::move(content));
  outputs.commit();
}

// The timeline is written later, and may be none of these files.
void save_step(const fs::path& folder, std::map<std::string, std::string> files,
               const std::optional<fs::path>& timeline) {
  create_folder(folder);
  Outputs outputs;
  if (timeline) outputs.claim(*timeline);
  FileSet set{"step"};
  if (!files.contains("step.hlo")) set.to_come = {"step.hlo"};
  for (auto& [name, content] : files) set.files.emplace_back(name, Spool(std::move(content)));
  write_folder(folder, std::move(set), std::move(outputs));
}

void check_run_file(const fs::path& path) {
  if (!Hdf5Reader(path).is(kSweepFormat)) return;
  throw InputError(SourceLocation{path.string(), 0}, "this is the table of a sweep, and no run's file",
                   "read the results.csv beside it with pandas");
}

int run_command(const std::vector<fs::path>& words) {
  std::vector<const char*> argv;
  argv.reserve(words.size());
  for (const fs::path& word : words) argv.push_back(word.c_str());
  return run_command_line(static_cast<int>(argv.size()), argv.data());
}

// Each slice of the pod's chip, by its number of devices. A chip from a file has no named slices.
std::vector<std::pair<int, std::string>> named_slices(const Pod& pod) {
  std::vector<std::pair<int, std::string>> slices;
  const auto chip = std::ranges::find(all_chips(), pod.device.chip().name(), &Chip::name);
  if (chip == all_chips().end()) return slices;
  for (const Shape& shape : offered_shapes(chip->fabric()))
    slices.emplace_back(shape.count() * pod.fabric.devices_per_chip(), slice_name(*chip, shape.count()));
  return slices;
}

PartitionedHlo partition_in_python(std::string_view module, const Pod& pod) {
  const nb::gil_scoped_acquire gil;
  try {
    const nb::module_ package = nb::module_::import_("podsim._partition");
    const nb::object target =
        package.attr("Target")(pod.fabric.devices_per_slice(), pod.fabric.slices(), named_slices(pod));
    const nb::object answer = package.attr("partition")(nb::bytes(module.data(), module.size()), target);
    const auto text = [&](const char* name) { return nb::cast<std::string>(answer.attr(name)); };
    if (!text("problem").empty()) throw InputError("path", text("problem"), text("hint"));
    PartitionedHlo partitioned{text("hlo")};
    for (auto& [name, in_slice, across] : nb::cast<std::vector<std::tuple<std::string, int, int>>>(answer.attr("axes")))
      partitioned.axes.push_back({std::move(name), in_slice, across});
    for (std::string& warning : nb::cast<std::vector<std::string>>(answer.attr("warnings")))
      partitioned.notices.warn("partitioned_on_cpu", std::move(warning));
    return partitioned;
  } catch (const nb::python_error& error) {
    throw MachineError(std::string("cannot run XLA: ") + error.what());
  }
}

void raise_failure(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const nb::python_error&) {
    throw;
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    const nb::object kind = nb::module_::import_("podsim._errors").attr("BY_EXIT_CODE")[nb::int_(+failure.kind)];
    PyErr_SetString(kind.ptr(), printable_lines(as_utf8(failure.message)).c_str());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // A traceback that is alive at exit holds its frames' objects.
  nb::register_exception_translator(raise_failure);
  provide_partitioner(partition_in_python);

  module.attr("version") = version();
  nb::class_<Background>(module, "Job")
      .def(nb::init<>())
      .def_prop_ro("share_done", &Background::share_done)
      .def("cancel", &Background::cancel);
  nb::class_<Source>(module, "Source")
      .def(nb::init<fs::path, std::optional<std::string>, std::vector<std::string>>(), nb::arg(), nb::arg().none(),
           nb::arg());
  nb::class_<Output>(module, "Output")
      .def_prop_ro("json", [](const Output& output) { return as_utf8(output.json); })
      .def_prop_ro("text", [](const Output& output) { return printable_lines(as_utf8(output.text)); })
      .def_ro("inputs", &Output::inputs)
      .def_prop_ro("warnings", warnings_in)
      .def_prop_ro("file", [](const Output& output) { return as_utf8(output.file); });
  nb::class_<TracedStep>(module, "TracedStep")
      .def(nb::init<std::string, std::optional<double>, std::string, std::string>(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg());

  const nb::call_guard<nb::gil_scoped_release> without_gil;
  module.def("run", run_source, nb::arg(), nb::arg(), nb::arg().none(), without_gil);
  module.def("what_if", what_if_source, without_gil);
  module.def("launch", launch_source, without_gil);
  module.def("describe_target", describe_target, without_gil);
  module.def("sweep", sweep_scenario, without_gil);
  module.def("sweep_steps", sweep_steps, without_gil);
  module.def("calibrate", calibrate_source, without_gil);
  module.def("diff", diff_files, without_gil);
  module.def("plan", plan_scenario, without_gil);
  module.def("compare", compare_profile, without_gil);
  module.def("report", report_run, without_gil);
  module.def("save_file", save_file, without_gil);
  module.def("save_step", save_step, nb::arg(), nb::arg(), nb::arg().none(), without_gil);
  module.def("check_run_file", check_run_file, without_gil);
  module.def("main", run_command, without_gil);
}

}  // namespace podsim
