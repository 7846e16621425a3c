#include <fmt/format.h>

#include <ranges>
#include "analysis/storage/outputs.h"
#include "analysis/storage/signals.h"
#include "analysis/summary/stored_notices.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/run/write_launch.h"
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

std::string describe(const Unfinished& unfinished) {
  constexpr std::size_t kMostListed = 12;
  if (unfinished.shards.empty()) return "this shard is done, and another has just finished the sweep";
  std::vector<std::string> shards;
  for (const int shard : unfinished.shards) {
    if (shards.size() <= kMostListed) shards.push_back(shards.size() < kMostListed ? std::to_string(shard) : "...");
  }
  if (unfinished.keeps_table) {
    return fmt::format(
        "this shard has nothing to do; the earlier table stays until {} of shard{} {} can be tried again",
        format_count(unfinished.points, "failed point"), shards.size() > 1 ? "s" : "", join(shards));
  }
  return fmt::format(
      "this shard is done, but there is no table yet: it lacks {} of shard{} {}; the last to finish writes it",
      format_count(unfinished.points, "point"), shards.size() > 1 ? "s" : "", join(shards));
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
    NoticePrinter().print(grid.file().notices());
    const SweepRequest request{.folder = output,
                               .shard = Shard::parse(shard),
                               .threads = thread_count(threads),
                               .timelines = timelines,
                               .where = IsolatedWork::Where::kChildProcess};
    const auto outcome =
        with_progress_bar([&](const Progress& progress) { return run_sweep(grid, request, progress); });
    if (const auto* unfinished = std::get_if<Unfinished>(&outcome)) return print_note(describe(*unfinished));
    print_text(std::get<ResultsTable>(outcome).text() + fmt::format("\nAll columns, and each point's warnings: {}\n",
                                                                    (request.folder / "results.csv").string()));
  }
};

struct PlanCommand {
  ScenarioOptions scenario;
  std::string output;
  std::string launch;
  std::string maxtext;
  std::string time_limit;
  std::string batches;
  std::string precisions;
  ResultPrinter result;
  int threads = 0;
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app);
    app.add_option("-o,--output", output, "Write the best as a scenario");
    app.add_option("--launch", launch, "Search what MaxText or vLLM can run, and write the best as a script");
    app.add_option("--maxtext", maxtext, "The same, as a config file for MaxText");
    app.add_option("--time-limit", time_limit, "Stop after this long, as in 30s, with the best so far");
    app.add_option("--batches", batches, "Try each of these batches, as in 256,512");
    app.add_option("--precisions", precisions, "Try each of these precisions, as in bf16,int8");
    result.define_flag(app);
    define_threads_flag(app, threads);
    notices.define_flag(app);
  }

  PlanReport search(ScenarioFile file) const {
    if (!time_limit.empty()) file.set("plan.time_limit", parse_argument(time_limit, "--time-limit"));
    if (!batches.empty()) file.set("plan.batches", parse_list_argument(batches, "--batches"));
    if (!precisions.empty()) file.set("plan.precisions", parse_list_argument(precisions, "--precisions"));
    if (!launch.empty() || !maxtext.empty()) file.set("plan.launchable", parse_argument("true", "--launch"));
    const Interrupt interrupt;
    return with_progress_bar([&](const Progress& progress) {
      return plan(file, {thread_count(threads), progress, Interrupt::has_come});
    });
  }

  void write_best(const PlanReport::Candidate& best, Outputs& outputs, Notices& told) const {
    if (!output.empty()) outputs.put(output, best.scenario());
    for (const auto& [path, form] : {std::pair(launch, LaunchForm::kCommand), {maxtext, LaunchForm::kConfig}}) {
      if (!path.empty())
        outputs.put(path, write_launch(ScenarioDraft(ScenarioFile(best.scenario(), scenario.path)), form, told));
    }
    outputs.commit();
  }

  void run() const {
    const ScenarioFile file = scenario.load();
    Outputs outputs(file.inputs());
    std::vector<std::string> paths = {output, launch, maxtext};
    std::erase(paths, "");
    for (const std::string& path : paths) outputs.claim(path);
    const PlanReport report = search(file);
    notices.print(report.candidates().empty() ? file.notices() : notices_of(report.candidates(0).summary()));
    result.print(report, format_plan(report));
    if (paths.empty()) return;
    if (report.candidates().empty()) {
      const std::string problem =
          fmt::format("{}, so {} {} not written", report.has_stopped() ? "the search ended early" : "nothing qualifies",
                      join(paths, " and "), paths.size() == 1 ? "is" : "are");
      if (launch.empty() && maxtext.empty()) return print_note("warning: " + problem);
      throw InputError(SourceLocation{scenario.path}, problem,
                       "relax the limits that the plan names, or give it more time");
    }
    Notices told = notices_of(report.candidates(0).summary());
    const std::ptrdiff_t printed = std::ssize(told.all());
    write_best(report.candidates(0), outputs, told);
    Notices further;
    for (const Notices::Notice& notice : told.all() | std::views::drop(printed)) further.add(notice);
    notices.print(further);
  }
};

struct CalibrateCommand {
  std::string measurements;
  std::string output;
  bool cross_validate = false;
  ResultPrinter result;
  int threads = 0;

  void define_flags(CLI::App& app) {
    app.add_option("measurements", measurements,
                   "A file that lists scenarios and their times, or a scenario of a profile")
        ->required();
    app.add_option("-o,--output", output, "The chip file to write")->required();
    app.add_flag("--cross-validate", cross_validate, "Also predict each group from the others");
    result.define_flag(app);
    define_threads_flag(app, threads);
  }

  void run() const {
    const Measurements measured(measurements, thread_count(threads));
    NoticePrinter().print(measured.notices());
    Outputs outputs(measured.inputs());
    outputs.claim(output);
    const Calibrated fitted = with_progress_bar(
        [&](const Progress& progress) { return calibrate(measured, cross_validate, thread_count(threads), progress); });
    outputs.put(output, fitted.chip_file);
    outputs.commit();
    result.print(fitted.report, format_calibration(fitted.report) +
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
