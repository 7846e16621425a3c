#include "scenarios/input/results_file.h"

#include <set>

#include "analysis/profiles/readers.h"
#include "analysis/report/sweep_results.h"
#include "engine/base/text.h"
#include "scenarios/input/schema_walk.h"
#include "scenarios/input/unused_values.h"
#include "scenarios/input/upgrade.h"
#include "scenarios/scenario.pb.h"

namespace podsim {
namespace {

std::string comments_in(const std::string& scenario) {
  std::string comments;
  for (const std::string_view line : split(scenario, '\n')) {
    if (line.starts_with('#')) comments.append(line) += '\n';
  }
  return comments;
}

// Collects the start of each long value that `shown` withholds. A message may have quoted it, cut short or in lower
// case.
void note_withheld(const Document& stored, const std::string& shown, std::set<std::string>& starts) {
  constexpr std::size_t kShortestSecret = 8;
  if (stored.text.size() >= kShortestSecret && shown.find(stored.text) == std::string::npos)
    starts.insert(lower_case(stored.text.substr(0, kShortestSecret)));
  for (const Document& item : stored.items) note_withheld(item, shown, starts);
}

// The scenario stays word for word unless it has something to withhold.
void withhold_in_scenario(Hdf5Reader& file, std::set<std::string>& withheld) {
  Document stored = parse_stored_scenario(file.scenario());
  Notices ignored;
  upgrade(stored, *Scenario::descriptor(), ignored);
  const std::string shown = without_unused_values(stored).to_block_yaml();
  note_withheld(stored, shown, withheld);
  if (shown != stored.to_block_yaml()) file.replace_scenario(shown + comments_in(file.scenario()));
}

void withhold_in_table(Hdf5Reader& file, std::set<std::string>& withheld) {
  const SweepResults results(file);
  for (const std::string& field : results.varied()) {
    if (follow_path(*Scenario::descriptor(), field).field == nullptr) continue;  // A retired constant.
    std::vector<std::string> cells = results.texts(field);
    for (std::string& cell : cells) {
      Document stored = Document::scalar(cell);
      try {
        if (cell.starts_with('{') || cell.starts_with('[')) stored = parse_argument(cell, "");
      } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): then it was one value.
      }
      cell = without_unused_values(stored, field).to_text();
      note_withheld(stored, cell, withheld);
    }
    file.replace_texts(field, std::move(cells));
  }
  for (const char* column : {"message", "warnings"}) {
    std::vector<std::string> cells = results.texts(column);
    for (std::string& cell : cells) {
      for (const std::string& start : withheld) {
        if (const std::size_t at = lower_case(cell).find(start); at != std::string::npos)
          cell.replace(at, std::string::npos, kWithheld);
      }
    }
    if (!cells.empty()) file.replace_texts(column, std::move(cells));
  }
}

}  // namespace

ResultsFile::ResultsFile(const std::filesystem::path& path)
    : Hdf5Reader(path), inputs_(std::make_shared<InputLog>(comments_in(scenario()))) {
  inputs_->add(path);
  if (is_sealed()) return;
  std::set<std::string> withheld;
  try {
    withhold_in_scenario(*this, withheld);
  } catch (const InputError&) {
    replace_scenario("");
  }
  if (is(kSweepFormat)) withhold_in_table(*this, withheld);
}

std::filesystem::path results_at(const std::filesystem::path& path) {
  refuse_profile(path);
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  if (std::filesystem::exists(path / "results.h5", ignored)) return path / "results.h5";
  throw InputError(SourceLocation{path.string(), 0}, "this folder has no results.h5, so it holds no finished sweep",
                   "run the sweep again, with all of its shards, to finish it");
}

}  // namespace podsim
