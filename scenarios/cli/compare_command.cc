#include <fmt/format.h>

#include "analysis/page/page.h"
#include "analysis/profiles/comparison_text.h"
#include "analysis/storage/outputs.h"
#include "analysis/summary/stored_notices.h"
#include "scenarios/cli/command.h"
#include "scenarios/cli/commands.h"
#include "scenarios/studies/compare.h"

namespace podsim {
namespace {

struct CompareCommand {
  ScenarioOptions scenario;
  std::string html;
  ResultPrinter result;
  NoticePrinter notices;

  void define_flags(CLI::App& app) {
    scenario.define_flags(app, "scenario", "A scenario whose workload is a profile");
    app.add_option("--html", html, "Also write a page that opens offline");
    result.define_flag(app);
    notices.define_flag(app);
  }

  void run() const {
    const ScenarioFile file = scenario.load();
    Outputs outputs(file.inputs());
    if (!html.empty()) outputs.claim(html);
    const Comparison comparison = compare_scenario(ScenarioDraft(file));
    notices.print(notices_of(comparison));
    if (!html.empty()) outputs.put(html, comparison_page(comparison));
    outputs.commit();
    result.print(comparison, format_comparison(comparison) + (html.empty() ? "" : fmt::format("\nPage: {}\n", html)));
  }
};

}  // namespace

void add_compare_command(CLI::App& app) {
  add_command<CompareCommand>(app, "compare", "Set a profile's measured ops beside their predictions");
}

}  // namespace podsim
