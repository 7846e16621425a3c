#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scenarios/input/document.h"

namespace podsim {

// The keys of another program's config. It notes which were read, so that none is dropped without a word.
// `names` are synonyms between blanks, of which the first that has a value counts. Null is no value.
class ConfigKeys {
 public:
  ConfigKeys() = default;
  explicit ConfigKeys(const Document& map) { add(map); }

  // Its keys replace those added before.
  void add(const Document& map);

  // Its keys stand only where the config has none, not even a null.
  void add_defaults(const Document& map);

  const Document* find(std::string_view names);
  bool is_given(std::string_view names);  // By the config itself.

  // Each throws an InputError, at the value's place, if that is of another type.
  std::optional<int> count(std::string_view names);  // None if it is negative.
  std::optional<double> number(std::string_view names);
  bool flag(std::string_view names, bool otherwise = false);
  std::string word(std::string_view names);      // In lower case; empty if there is none.
  const Document* list(std::string_view names);  // Null if it is empty, or one value.

  void mark_read(std::string_view names) { entry_of(names); }

  // The config's own keys that nothing has asked for, in the order of their names.
  std::vector<const Document*> unread() const;

 private:
  struct Entry {
    Document value;
    bool is_default = false;
    bool is_read = false;
  };

  const Entry* entry_of(std::string_view names);

  std::unordered_map<std::string, Entry> entries_;  // By spelling_key.
};

// The YAML files that the build has compiled in from a folder, as one map.
Document parse_embedded_document(std::initializer_list<const char*> texts);

// A config's counts are at most 2^30, and so are the products of them that `capped_product` gives.
int count_of(const Document& value);
int capped_product(int a, int b);

// Whether the value is null, false, zero, negative or empty, as configs write that a feature is off.
bool is_off(const Document& value);

// Whether one of the patterns, between blanks, is the key. A * at either end stands for anything.
bool matches(std::string_view key, std::string_view patterns);

}  // namespace podsim
