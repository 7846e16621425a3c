#include "scenarios/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>

#include "analysis/storage/signals.h"
#include "analysis/storage/version.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/run/failure.h"

namespace podsim {
namespace {

int dispatch(int argc, const char* const* argv) {
  CLI::App app("A discrete-event simulator of TPU pods", "podsim");
  app.set_version_flag("--version", std::string("podsim ") + version());
  app.require_subcommand(1);
  add_starter_commands(app);
  add_run_commands(app);
  add_study_commands(app);
  add_analysis_commands(app);
  add_compare_command(app);
  add_look_up_commands(app);
  add_topology_command(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    // A stray "key=value" may hold a secret.
    const std::string problem = error.what();
    if (!app.get_subcommands().empty())
      throw InputError("", problem.substr(0, problem.find('=')),
                       "see podsim " + app.get_subcommands()[0]->get_name() + " --help");
    std::vector<std::string> names;
    for (const CLI::App* sub : app.get_subcommands([](const CLI::App*) { return true; }))
      names.push_back(sub->get_name());
    throw InputError("", argc > 1 ? "there is no command " + in_quotes(argv[1]) : "a command is needed",
                     suggest(argc > 1 ? argv[1] : "", names));
  }
  return 0;
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  listen_for_signals();
  std::signal(SIGXFSZ, SIG_IGN);  // So that a file-size quota is reported like a full disk.
  try {
    return dispatch(argc, argv);
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    print_note(failure.report());
    // After a failed write, HDF5 can crash in its own exit handler.
    if (failure.kind == Failure::kMachineFailed || failure.kind == Failure::kInternalFault) std::_Exit(failure.kind);
    return failure.kind;
  }
}

}  // namespace podsim
