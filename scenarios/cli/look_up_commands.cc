#include "models/chips/catalog.h"
#include "scenarios/cli/chip_listing.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/model_listing.h"

namespace podsim {
namespace {

struct ChipsCommand {
  std::string chip;
  ResultPrinter result;

  void define_flags(CLI::App& app) {
    app.add_option("chip", chip, "Show all of this chip's figures, with their sources");
    result.define_flag(app);
  }

  void run() const {
    const ChipList list = list_figures(chip.empty() ? all_chips() : std::vector{find_chip(chip)});
    result.print(list, chip.empty() ? format_overview(list) : format_figures(list.chips(0)));
  }
};

struct ModelsCommand {
  ResultPrinter result;

  void define_flags(CLI::App& app) { result.define_flag(app); }

  void run() const {
    const ModelList list = list_models();
    result.print(list, format_models(list));
  }
};

}  // namespace

void add_look_up_commands(CLI::App& app) {
  add_command<ChipsCommand>(app, "chips", "List the chips, or show the figures of one");
  add_command<ModelsCommand>(app, "models", "List the built-in models");
}

}  // namespace podsim
