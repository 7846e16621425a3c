#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/base/errors.h"

namespace podsim {

// A YAML or JSON value that knows where it was written.
struct Document {
  enum class Kind : std::uint8_t { kNull, kScalar, kList, kMap };
  struct Place {
    std::shared_ptr<const std::string> file;
    int line = 0;
    int column = 0;

    SourceLocation location() const { return {file ? *file : "podsim", line, column}; }
  };

  static constexpr int kDeepestNesting = 100;

  Kind kind = Kind::kNull;
  std::string text;             // Of a scalar.
  std::vector<Document> items;  // Of a list or a map.
  std::string key;              // Within a map.
  Place place;
  Place key_place;

  static Document scalar(std::string text);
  static Document scalar(std::string text, Place place);

  // The item of a map with this key, in any spelling.
  const Document* find(std::string_view name) const;

  // The deepest value on the way to a field such as "workload.program.ops[2].matmul".
  const Document& nearest(std::string_view field) const;

  // Puts a value at a field, making maps on the way. Null removes it.
  void set(std::string_view field, Document value);

  // In flow style, on one line.
  std::string to_yaml() const;

  // A scalar's text without quotes, and anything else as to_yaml() has it.
  std::string to_text() const { return kind == Kind::kScalar ? text : to_yaml(); }

  // As a file, with a line for each field of the top levels.
  std::string to_block_yaml() const;

  InputError error(const std::string& problem, std::string hint) const {
    return {place.location(), problem, std::move(hint)};
  }
};

// Reads valid JSON as JSON, and anything else as YAML. Aliases are expanded. Text without a value is a null document.
Document parse_document(const std::string& text, const std::string& file);

// The scenario in a file of results, which opens whatever its size.
Document parse_stored_scenario(const std::string& text);

// A value from the command line. Errors name `origin`, and no line.
Document parse_argument(const std::string& text, const std::string& origin);

// The same for a list, whose brackets may be left out.
Document parse_list_argument(const std::string& text, const std::string& origin);

// Plain where YAML allows that, else quoted.
std::string yaml_scalar(const std::string& text);

// Runs `body`, and gives its errors the place of their field in `document`.
template <typename Body>
decltype(auto) placed_in(const Document& document, Body&& body) {
  try {
    return body();
  } catch (InputError& error) {
    const Document& value = document.nearest(error.field());
    const bool spans_lines = value.key_place.line > 0 && value.key_place.line != value.place.line;
    if (!error.location()) error.locate((spans_lines ? value.key_place : value.place).location());
    throw;
  }
}

}  // namespace podsim
