#pragma once

#include <filesystem>
#include <string>

#include "scenarios/input/document.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

// A scenario as it was written, which can still be changed field by field.
class ScenarioFile {
 public:
  static ScenarioFile load(const std::filesystem::path& path);

  // Paths in the text are relative to the folder of `path`, which need not exist.
  ScenarioFile(const std::string& text, const std::filesystem::path& path);

  ScenarioFile(Document document, std::filesystem::path folder)
      : document_(std::move(document)), folder_(std::move(folder)) {}

  // Takes "path=value", where the value is YAML; an empty one removes the field.
  void set(const std::string& assignment);
  void set(std::string_view field, Document value) { document_.set(field, std::move(value)); }

  // Throws an InputError at the first field that breaks the schema.
  Scenario read() const;

  const Document& document() const { return document_; }
  const std::filesystem::path& folder() const { return folder_; }

 private:
  Document document_;
  std::filesystem::path folder_;
};

}  // namespace podsim
