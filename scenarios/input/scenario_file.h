#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "analysis/storage/input_log.h"
#include "engine/base/notices.h"
#include "scenarios/input/document.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

// A scenario as it was written, which can still be changed field by field.
class ScenarioFile {
 public:
  static ScenarioFile load(const std::filesystem::path& path);

  // Paths in the text are relative to the folder of `path`, which need not exist.
  ScenarioFile(const std::string& text, const std::filesystem::path& path);

  ScenarioFile(Document document, std::filesystem::path folder);

  // Takes "path=value", where the value is YAML; an empty one removes the field.
  void set(const std::string& assignment);
  void set(std::string_view field, Document value) { document_.set(field, std::move(value)); }

  // Throws an InputError at the first field that breaks the schema.
  Scenario read() const;

  const Document& document() const { return document_; }
  const std::filesystem::path& folder() const { return folder_; }
  const Notices& notices() const { return notices_; }  // Of its upgrade from an earlier release.
  // The file itself, and all that the runs which are made of it or of its copies have read.
  const std::shared_ptr<InputLog>& inputs() const { return inputs_; }

  // The comment with this file's fingerprint, for a stored result. Empty if the scenario came as text.
  std::string own_comment() const;
  // The file's path, if it now holds something else than was loaded.
  std::optional<std::filesystem::path> edited_file() const;

 private:
  InputLog::Entry loaded_;
  Document document_;
  std::filesystem::path folder_;
  Notices notices_;
  std::shared_ptr<InputLog> inputs_ = std::make_shared<InputLog>();
};

// The comment with an input's fingerprint, for a stored result.
std::string comment_on(const InputLog::Entry& input);

// How errors name a flag's "path=value". It leaves out the value, which may be a secret.
std::string origin_of_assignment(std::string_view flag, std::string_view assignment);

}  // namespace podsim
