#include "analysis/text/json.h"
#include "models/chips/catalog.h"
#include "scenarios/cli/chip_listing.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/model_listing.h"
#include "scenarios/cli/terminal.h"

namespace podsim {
namespace {

struct ChipsCommand {
  std::string chip;
  bool json = false;

  void define_flags(CLI::App& app) {
    app.add_option("chip", chip, "Only this chip");
    define_json_flag(app, json);
  }

  void run() const {
    const ChipList list = list_figures(chip.empty() ? all_chips() : std::vector{find_chip(chip)});
    if (json) return print_result(to_json(list) + "\n");
    print_result(format_figures(list) + (chip.empty() ? "\n" + format_overview(list) : ""));
  }
};

struct ModelsCommand {
  bool json = false;

  void define_flags(CLI::App& app) { define_json_flag(app, json); }

  void run() const {
    const ModelList list = list_models();
    print_result(json ? to_json(list) + "\n" : format_models(list));
  }
};

}  // namespace

void add_look_up_commands(CLI::App& app) {
  add_command<ChipsCommand>(app, "chips", "Show each chip's figures and their sources");
  add_command<ModelsCommand>(app, "models", "List the built-in models");
}

}  // namespace podsim
