#include "scenarios/setup/scenario_draft.h"

#include "scenarios/input/message_reader.h"

namespace podsim {

ScenarioDraft::ScenarioDraft(const ScenarioFile& file, Scenario values)
    : values_(std::move(values)), file_(std::make_shared<const ScenarioFile>(file)) {}

ScenarioDraft ScenarioDraft::partial(const ScenarioFile& file) {
  Scenario values;
  read_partial_message(file.document(), values);
  return {file, std::move(values)};
}

void ScenarioDraft::note_origin(std::string field, Document written) {
  origins_.emplace_back(std::move(field), std::move(written));
}

void ScenarioDraft::note_origin(std::string field, const std::string& origin) {
  note_origin(std::move(field), Document::scalar("", {std::make_shared<const std::string>(origin)}));
}

Document ScenarioDraft::document() const {
  Document document = file_->document();
  for (const auto& [field, written] : origins_) document.set(field, written);
  return document;
}

}  // namespace podsim
