#include "scenarios/input/scenario_file.h"

#include <fmt/format.h>

#include "analysis/profiles/readers.h"
#include "analysis/storage/fingerprint.h"
#include "engine/base/text.h"
#include "scenarios/input/files.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/upgrade.h"

namespace podsim {

ScenarioFile ScenarioFile::load(const std::filesystem::path& path) {
  refuse_profile(path);
  std::string bytes = read_file(path, kLargestDocument);
  refuse_profile(path, bytes);
  const SourceLocation place{path.string(), 0};
  if (bytes.starts_with("\x89HDF"))
    throw InputError(place, "this is a file of results, and no scenario", "`podsim report` reads it");
  if (bytes.starts_with("HloModule"))
    throw InputError(place, "this is an HLO module, and no scenario",
                     "name it in one, as `workload: {hlo: {path: ...}}`");
  InputLog::Entry loaded{path.string(), fingerprint_of(bytes)};
  ScenarioFile file(decode_text(std::move(bytes), path.string()), path);
  file.loaded_ = std::move(loaded);
  return file;
}

std::string ScenarioFile::own_comment() const {
  return loaded_.name.empty() ? "" : fmt::format("{}{}\n", kScenarioFileComment, loaded_.fingerprint);
}

std::optional<std::filesystem::path> ScenarioFile::edited_file() const {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(loaded_.name, ignored)) return std::nullopt;  // A pipe can be read only once.
  if (fingerprint_of_file(loaded_.name) == loaded_.fingerprint) return std::nullopt;
  return loaded_.name;
}

ScenarioFile::ScenarioFile(const std::string& text, const std::filesystem::path& path)
    : ScenarioFile(parse_document(text, path.string()), path.parent_path()) {
  inputs_->add(path);
}

ScenarioFile::ScenarioFile(Document document, std::filesystem::path folder)
    : document_(std::move(document)), folder_(std::move(folder)) {
  upgrade(document_, *Scenario::descriptor(), notices_);
}

void ScenarioFile::set(const std::string& assignment) {
  const std::string origin = origin_of_assignment("--set", assignment);
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw InputError(SourceLocation{origin, 0}, "this is no assignment",
                     "write path=value, as in system.slice=v5p-256");
  }
  set(trim(std::string_view(assignment).substr(0, equals)), parse_argument(assignment.substr(equals + 1), origin));
}

Scenario ScenarioFile::read() const {
  if (document_.kind == Document::Kind::kNull)
    throw document_.error("the scenario is empty", "it needs `system` and `workload`; see scenarios/examples");
  Scenario scenario;
  read_message(document_, scenario);
  return scenario;
}

std::string comment_on(const InputLog::Entry& input) {
  return fmt::format("{}{}: {}\n", kInputComment, yaml_scalar(input.name), input.fingerprint);
}

std::string origin_of_assignment(std::string_view flag, std::string_view assignment) {
  return fmt::format("{} {}", flag, assignment.substr(0, assignment.find_first_of("=: ")));
}

}  // namespace podsim
