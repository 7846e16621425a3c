#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "scenarios/input/document.h"

namespace podsim {

// Patterns for the names of a model's modules, such as model.layers.3.mlp.up_proj, numbered as they are added.
class ModulePatterns {
 public:
  enum class Style : std::uint8_t {
    kNames,       // Whole parts of a name, in which * stands for anything, or else a regular expression.
    kSubstrings,  // The same, but a plain word may stand anywhere.
    kFromStart,   // A regular expression, as for Python's re.match,
    kWhole,       // or for re.fullmatch.
  };

  // This and first_match() throw an InputError at the pattern's place.
  void add(std::string text, Style style, const Document::Place& place);

  // The first pattern that matches any of the names.
  std::optional<int> first_match(std::span<const std::string> names) const;

 private:
  class Expression;

  int count_ = 0;
  std::unordered_map<std::string, int> plain_;  // A checkpoint may list each matrix of each expert.
  std::vector<std::pair<int, std::shared_ptr<const Expression>>> expressions_;
};

}  // namespace podsim
