#include <fmt/format.h>

#include "analysis/storage/output_file.h"
#include "analysis/text/json.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/interrupt.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/setup/maxtext_input.h"
#include "scenarios/studies/calibration/calibrate.h"
#include "scenarios/studies/parallel.h"
#include "scenarios/studies/plan/plan.h"
#include "scenarios/studies/plan/plan_text.h"
#include "scenarios/studies/sweep/sweep.h"

namespace podsim {
namespace {

void define_threads_flag(CLI::App& app, int& threads) {
  app.add_option("-j,--threads", threads, "Default: all cores")->check(CLI::Range(1, 1024));
}

struct SweepCommand {
  ScenarioOptions scenario;
  std::vector<std::string> variations;
  std::string shard = "0/1";
  bool timelines = false;
  bool best_mesh = false;
  std::string output;
  int threads = 0;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_option("--vary", variations, "path=a,b,c, or path=[a, b, c]")->allow_extra_args(false);
    app.add_option("--shard", shard, "K/N, from 0; or auto, under Slurm or mpirun");
    app.add_flag("--timelines", timelines, "Write each point's timeline");
    app.add_flag("--best-mesh", best_mesh, "Run each point with the mesh that `podsim plan` finds for it");
    app.add_option("-o,--output", output, "The folder for results")->required();
    define_threads_flag(app, threads);
  }

  void run() const {
    SweepGrid grid(scenario.load(), variations);
    if (best_mesh) grid.ask_for_best_mesh();
    const SweepRequest request{output, Shard::parse(shard), thread_count(threads), timelines};
    const auto table = with_progress_bar([&](const Progress& progress) { return run_sweep(grid, request, progress); });
    if (!table)
      return print_note(
          "this shard is done; the last to finish writes the table, and until then any there is an old one");
    print_result(table->text() + fmt::format("\nAll columns, and each point's warnings: {}\n",
                                             (request.folder / "results.csv").string()));
  }
};

struct PlanCommand {
  ScenarioOptions scenario;
  std::string output;
  std::string maxtext;
  std::string time_limit;
  bool json = false;
  int threads = 0;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_option("-o,--output", output, "Write the best as a scenario");
    app.add_option("--maxtext", maxtext, "Write the best as a config file for MaxText");
    app.add_option("--time-limit", time_limit, "Stop after this long, as in 30s, with the best so far");
    define_json_flag(app, json);
    define_threads_flag(app, threads);
  }

  PlanReport search() const {
    ScenarioFile file = scenario.load();
    if (!time_limit.empty()) file.set("plan.time_limit", parse_argument(time_limit, "--time-limit"));
    const Interrupt interrupt;
    return with_progress_bar([&](const Progress& progress) {
      return plan(file, {thread_count(threads), progress, [&] { return interrupt.has_come(); }});
    });
  }

  void write_best(const PlanReport::Candidate& best) const {
    const ResolvedScenario resolved{ScenarioDraft(ScenarioFile(best.scenario(), scenario.path))};
    for (const std::string& path : {output, maxtext}) {
      if (!path.empty()) resolved.check_output(path);
    }
    if (!output.empty()) write_whole_file(output, best.scenario());
    if (maxtext.empty()) return;
    Warnings warnings;
    write_whole_file(maxtext, maxtext_config_of(resolved, warnings));
    print_warnings(warnings.all());
  }

  void run() const {
    for (const std::string& path : {output, maxtext}) {
      if (!path.empty()) check_output_path(path, scenario.path);
    }
    const PlanReport report = search();
    if (!report.candidates().empty()) print_warnings(report.candidates(0).summary().warnings());
    print_result(json ? to_json(report) + "\n" : format_plan(report));
    if (output.empty() && maxtext.empty()) return;
    if (report.candidates().empty())
      return print_note("warning: nothing fits, so " + (output.empty() ? maxtext : output) + " is not written");
    write_best(report.candidates(0));
  }
};

struct CalibrateCommand {
  std::string measurements;
  std::string output;
  bool cross_validate = false;
  bool json = false;
  int threads = 0;

  void define_flags(CLI::App& app) {
    app.add_option("measurements", measurements,
                   "A file that lists scenarios and their times, or a scenario of a profile")
        ->required();
    app.add_option("-o,--output", output, "The chip file to write")->required();
    app.add_flag("--cross-validate", cross_validate, "Also predict each group from the others");
    define_json_flag(app, json);
    define_threads_flag(app, threads);
  }

  void run() const {
    check_output_path(output, measurements);
    const Calibrated result = with_progress_bar([&](const Progress& progress) {
      return calibrate(measurements, cross_validate, thread_count(threads), progress);
    });
    write_whole_file(output, result.chip_file);
    if (json) return print_result(to_json(result.report) + "\n");
    print_result(format_calibration(result.report) +
                 fmt::format("\nTo use them, give `chip: {}` in a scenario's system.\n", output));
  }
};

}  // namespace

void add_study_commands(CLI::App& app) {
  add_command<SweepCommand>(app, "sweep", "Run a scenario at many points; run again, it resumes");
  add_command<PlanCommand>(app, "plan", "Search slices, meshes and remat for the best that fits");
  add_command<CalibrateCommand>(app, "calibrate", "Fit a chip's constants to measured times");
}

}  // namespace podsim
