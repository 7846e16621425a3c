#include "scenarios/scenario_file.h"

#include "engine/text.h"
#include "scenarios/input/files.h"
#include "scenarios/input/message_reader.h"

namespace podsim {

ScenarioFile ScenarioFile::load(const std::filesystem::path& path) {
  return {decode_text(read_file(path, kLargestDocument)), path};
}

ScenarioFile::ScenarioFile(const std::string& text, const std::filesystem::path& path)
    : document_(parse_document(text, path.string())), folder_(path.parent_path()) {}

void ScenarioFile::set(const std::string& assignment) {
  const std::string origin = "--set " + assignment;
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

}  // namespace podsim
