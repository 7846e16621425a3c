#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace podsim {

struct SourceLocation {
  std::string file;
  int line = 1;
  int column = 1;
};

// Bad input, or input past a limit. It names its place in a file, or a field whose place the loader knows.
class InputError : public std::runtime_error {
 public:
  InputError(std::string field, const std::string& problem, std::string hint)
      : std::runtime_error(problem), field_(std::move(field)), hint_(std::move(hint)) {}
  InputError(SourceLocation location, const std::string& problem, std::string hint)
      : std::runtime_error(problem), hint_(std::move(hint)), location_(std::move(location)) {}

  const std::string& field() const { return field_; }
  const std::string& hint() const { return hint_; }
  const std::optional<SourceLocation>& location() const { return location_; }

  void nest_in(std::string_view parent);
  void locate(SourceLocation location) { location_ = std::move(location); }

  // "file:line:column: error: problem", then the hint on a line of its own.
  std::string report() const;

 private:
  std::string field_;
  std::string hint_;
  std::optional<SourceLocation> location_;
};

// The workload cannot finish: a deadlock, a cut network or a dead chip.
class StuckError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The machine that podsim runs on failed, as with a full disk.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string join_fields(std::string_view parent, std::string_view child);

// Runs `body`, whose errors name fields relative to `parent`.
template <typename Body>
decltype(auto) within(std::string_view parent, Body&& body) {
  try {
    return body();
  } catch (InputError& error) {
    error.nest_in(parent);
    throw;
  }
}

}  // namespace podsim
