#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>

#include "analysis/storage/output_file.h"
#include "analysis/storage/version.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/heap.h"
#include "scenarios/cli/terminal.h"

namespace podsim {
namespace {

enum ExitCode : std::uint8_t { kDone, kMachineFailed, kBadInput, kCannotFinish };

void define_commands(CLI::App& app, Arguments& arguments) {
  const auto command = [&](const char* name, const char* about, void (*action)(const Arguments&)) {
    return app.add_subcommand(name, about)->callback([&arguments, action] { action(arguments); });
  };
  const auto takes_scenario = [&](CLI::App* sub, const char* name = "scenario", const char* about = "A scenario file") {
    sub->add_option(name, arguments.subject, about)->required();
    sub->add_option("--set", arguments.settings, "Change a field: path=value")->allow_extra_args(false);
    return sub;
  };
  const auto json_flag = [&](CLI::App* sub) { return sub->add_flag("--json", arguments.json, "Print JSON"); };

  command("init", "Write a scenario to start from", init_command)
      ->add_option("file", arguments.subject, "Default: scenario.yaml");

  CLI::App* run = takes_scenario(command("run", "Simulate a scenario", run_command));
  run->add_flag("--no-timeline", arguments.no_timeline, "Write no timeline")
      ->excludes(run->add_option("-o,--output", arguments.output,
                                 "The timeline's file; default: the scenario's name with .h5"));
  run->add_flag("--what-if", arguments.what_if, "Also simulate with the MXU, HBM, ICI and DCN doubled");
  json_flag(run);

  takes_scenario(command("check", "Validate a scenario, and print it with every default filled in", check_command));

  takes_scenario(command("convert", "Write a scenario's workload as a native program", convert_command))
      ->add_option("-o,--output", arguments.output, "A .yaml or .pb file")
      ->required();

  CLI::App* sweep =
      takes_scenario(command("sweep", "Run a scenario at many points; run again, it resumes", sweep_command));
  sweep->add_option("--vary", arguments.variations, "path=a,b,c, or path=[a, b, c]")->allow_extra_args(false);
  sweep->add_option("--shard", arguments.shard, "K/N, from 0; or auto, under Slurm or mpirun");
  sweep->add_flag("--timelines", arguments.timelines, "Write each point's timeline");
  sweep->add_option("-o,--output", arguments.output, "The folder for results")->required();

  CLI::App* plan =
      takes_scenario(command("plan", "Search slices, meshes and remat for the best that fits", plan_command));
  plan->add_option("-o,--output", arguments.output, "Write the best as a scenario");
  json_flag(plan);
  for (CLI::App* sub : {sweep, plan})
    sub->add_option("-j,--threads", arguments.threads, "Default: all cores")->check(CLI::Range(1, 1024));

  CLI::App* report = command("report", "Say why a run took as long as it did", report_command);
  report->add_option("timeline", arguments.subject, "A run's .h5 file, or a sweep's folder")->required();
  report->add_option("--html", arguments.html, "Also write a page that opens offline");
  json_flag(report);

  CLI::App* diff = command("diff", "Compare two runs", diff_command);
  diff->add_option("a", arguments.subject, "The first run's .h5 file")->required();
  diff->add_option("b", arguments.other, "The second run's")->required();
  json_flag(diff);

  CLI::App* exporter = command("export", "Hand a run to other tools", export_command);
  exporter->add_option("timeline", arguments.subject, "A run's .h5 file")->required();
  exporter->add_option("--format", arguments.format, "perfetto or csv")->required();
  exporter->add_option("-o,--output", arguments.output, "The trace's file, or the tables' folder")->required();
  exporter
      ->add_option("--devices", arguments.devices, "For Perfetto: ids, as in 0,5,9, or all; default: a few that differ")
      ->delimiter(',')
      ->allow_extra_args(false);

  CLI::App* calibrate = command("calibrate", "Fit a chip's constants to measured times", calibrate_command);
  calibrate->add_option("measurements", arguments.subject, "A file that lists scenarios and their times")->required();
  calibrate->add_option("-o,--output", arguments.output, "The chip file to write")->required();
  calibrate->add_flag("--cross-validate", arguments.cross_validate, "Also predict each group from the others");
  json_flag(calibrate);

  CLI::App* chips = command("chips", "Show each chip's figures and their sources", chips_command);
  chips->add_option("chip", arguments.subject, "Only this chip");
  json_flag(chips);

  json_flag(command("models", "List the built-in models", models_command));

  command("schema", "Print the JSON Schema of scenarios", schema_command)
      ->add_option("-o,--output", arguments.output, "Write it to a file");

  CLI::App* topology = takes_scenario(command("topology", "Describe a slice", topology_command), "slice",
                                      "A name such as v5p-512, a chip with --shape, or a scenario file");
  topology->add_option("--shape", arguments.shape, "Sides, as in 4x4x16");
  topology->add_flag("--twisted", arguments.twisted, "Twist the torus");
  topology->add_option("--mesh", arguments.mesh, "Show where these axes land, as in fsdp=-1,tensor=4");
  topology->add_flag("--graphviz", arguments.graphviz, "Print a graph in the DOT language")
      ->excludes(json_flag(topology));
}

int dispatch(int argc, char** argv) {
  CLI::App app("A discrete-event simulator of TPU pods", "podsim");
  app.set_version_flag("--version", std::string("podsim ") + version());
  app.require_subcommand(1);
  Arguments arguments;
  define_commands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    if (!app.get_subcommands().empty())
      throw InputError("", error.what(), "see podsim " + app.get_subcommands()[0]->get_name() + " --help");
    std::vector<std::string> names;
    for (const CLI::App* sub : app.get_subcommands([](const CLI::App*) { return true; }))
      names.push_back(sub->get_name());
    throw InputError("", argc > 1 ? "there is no command " + in_quotes(argv[1]) : "a command is needed",
                     suggest(argc > 1 ? argv[1] : "", names));
  }
  return kDone;
}

}  // namespace
}  // namespace podsim

int main(int argc, char** argv) {
  using namespace podsim;
  prepare_heap();
  wait_for_files_on_signals();
  std::signal(SIGXFSZ, SIG_IGN);  // So that a file-size quota is reported like a full disk.
  try {
    return dispatch(argc, argv);
  } catch (const InputError& error) {
    print_note(error.report());
    return kBadInput;
  } catch (const StuckError& error) {
    print_note(std::string("podsim: error: ") + error.what());
    return kCannotFinish;
  } catch (const std::bad_alloc&) {
    print_note("podsim: error: out of memory");
  } catch (const std::exception& error) {
    print_note(std::string("podsim: error: ") + error.what());
  }
  std::_Exit(kMachineFailed);  // After a failed write, HDF5 can crash in its own exit handler.
}
