#pragma once

#include <memory>
#include <string>
#include <vector>

#include "scenarios/input/files.h"
#include "scenarios/input/scenario_file.h"

namespace podsim {

// A scenario as typed values that can still be changed, with the places where they were written. Studies copy a draft
// and change its values for each run. A copy is cheap, since it shares the text and the cache of input files.
class ScenarioDraft {
 public:
  // Throws an InputError at the first field that breaks the schema.
  explicit ScenarioDraft(const ScenarioFile& file) : ScenarioDraft(file, file.read()) {}

  // `values` stand in for the file's own, which then only gives places and the folder.
  ScenarioDraft(const ScenarioFile& file, Scenario values);

  // Needed fields may be missing, for a study to fill in.
  static ScenarioDraft partial(const ScenarioFile& file);

  Scenario& values() { return values_; }
  const Scenario& values() const { return values_; }

  // The file's, and those of whatever has changed the values since.
  Notices& notices() { return notices_; }

  // Says that a changed field, such as "system.shape", was written elsewhere than in the file, so that its errors are
  // placed there. `origin` is a flag such as "--shape".
  void note_origin(std::string field, Document written);
  void note_origin(std::string field, const std::string& origin);

  // From now on, this draft and its copies parse each input file once. A single run has no cache, to save memory.
  void share_inputs(std::shared_ptr<InputCache> cache = std::make_shared<InputCache>()) { cache_ = std::move(cache); }
  // From now on, they log their inputs there, and not in the file's log.
  void log_inputs_in(std::shared_ptr<InputLog> log) { log_ = std::move(log); }
  InputFiles input_files() const { return {file_->folder(), log_, cache_}; }

  const ScenarioFile& file() const { return *file_; }

  // The file's text, with the changes whose origins were noted.
  Document document() const;

  // Runs `body`, and gives each of its errors the place of the field that it names.
  template <typename Body>
  decltype(auto) placing_errors(Body&& body) const {
    try {
      return body();
    } catch (const InputError&) {
      placed_in(document(), [] { throw; });
      throw;
    }
  }

 private:
  Scenario values_;
  std::shared_ptr<const ScenarioFile> file_;
  std::vector<std::pair<std::string, Document>> origins_;
  std::shared_ptr<InputLog> log_ = file_->inputs();
  std::shared_ptr<InputCache> cache_;
  Notices notices_ = file_->notices();
};

}  // namespace podsim
