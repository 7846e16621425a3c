#pragma once

#include <string>

#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {

// A part of the files in hugging_face/.
const Document& hugging_face_facts(std::string_view part);

// The part of a config.json that describes its text model, and what podsim knows of that model's class.
class TextConfig {
 public:
  // The document must outlive it. A family that podsim does not know is refused by its name.
  explicit TextConfig(const Document& whole);

  const Document& whole() const { return whole_; }
  const Document& own() const { return *own_; }
  const Document& family() const { return *family_; }
  bool is_nested() const { return own_ != &whole_; }

  // Whether transformers' own class reads it, and not code that comes with the checkpoint.
  bool has_known_class() const { return class_ != nullptr && whole_.find("auto_map") == nullptr; }

  // With the class's defaults. `as_its_class` leaves out the keys that the class never reads.
  ConfigKeys keys(bool as_its_class) const;

  bool class_reads(std::string_view key) const;
  const Document* default_of(std::string_view key) const;  // Null if it has none.

 private:
  bool choose_family(std::string_view name);
  std::string name_in_class(const std::string& key) const;

  const Document& whole_;
  const Document* own_;
  const Document* family_ = nullptr;
  const Document* class_ = nullptr;
  const Document* aliases_ = nullptr;
};

}  // namespace podsim
