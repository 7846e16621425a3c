#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/input/document.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

// A field of a scenario that a sweep varies, and the typed values that it takes. Most often one path of the sweep
// names it. Paths that reach into one list, map or mesh, or into one another, share a field.
class VariedField {
 public:
  // Either a scenario in which only this field is set, or the reason why the value is bad.
  struct Value {
    Scenario change;
    std::optional<InputError> error;
  };
  struct Assignment {
    const std::string* path;
    const Document* value;
  };

  // The field that a path varies, given the rest of the scenario.
  static std::string name_for(const std::string& path, const Document& scenario);

  // Takes the field out of `scenario`. Errors about the way to it are placed at `at`.
  VariedField(std::string name, Document& scenario, const Document& at);

  // Whether the path is the field's, or lies within it.
  bool holds(const std::string& path) const;

  // Each value is parsed when it is first asked for, by any thread. Throws an InputError if a path leads nowhere.
  std::shared_ptr<const Value> value_for(const std::vector<Assignment>& assignments) const;

 private:
  std::string name_;
  Document written_;  // A scenario with only this field, as the file has it.
  mutable std::mutex mutex_;
  mutable std::map<std::vector<const Document*>, std::shared_ptr<const Value>> parsed_;
};

}  // namespace podsim
