#include <fmt/format.h>

#include "analysis/page/page.h"
#include "analysis/profiles/comparison_text.h"
#include "analysis/storage/output_file.h"
#include "analysis/text/json.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/cli/terminal.h"
#include "scenarios/studies/compare.h"

namespace podsim {
namespace {

struct CompareCommand {
  ScenarioOptions scenario;
  std::string html;
  bool json = false;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app, "scenario", "A scenario whose workload is a profile");
    app.add_option("--html", html, "Also write a page that opens offline");
    define_json_flag(app, json);
  }

  void run() const {
    const ScenarioFile file = scenario.load();
    if (!html.empty()) check_output_path(html, scenario.path);
    const Comparison comparison = compare_scenario(ScenarioDraft(file), html);
    print_warnings(comparison.warnings());
    if (!html.empty()) write_whole_file(html, comparison_page(comparison));
    print_result(json ? to_json(comparison) + "\n"
                      : format_comparison(comparison) + (html.empty() ? "" : fmt::format("\nPage: {}\n", html)));
  }
};

}  // namespace

void add_compare_command(CLI::App& app) {
  add_command<CompareCommand>(app, "compare", "Set a profile's measured ops beside their predictions");
}

}  // namespace podsim
