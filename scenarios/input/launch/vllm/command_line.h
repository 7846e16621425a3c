#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "engine/base/notices.h"
#include "scenarios/input/launch/shell.h"

namespace podsim::vllm {

// The flags and variables of one of vLLM's commands. Each is taken once, so that those which are left can be named.
// Taking one whose value the script does not settle is an error.
class CommandLine {
 public:
  // `arguments` follow the command's own words, the last of which is at `place`. A bare first one is `--model`.
  CommandLine(std::span<const ShellWord> arguments, std::vector<ShellVariable> variables, Document::Place place);

  const Document::Place& place() const { return place_; }

  std::optional<Document> take(const std::string& flag);
  std::optional<bool> take_switch(const std::string& flag);

  // A whole number from 1, which may end in k or m, or in K or M for powers of two.
  std::optional<std::int64_t> take_count(const std::string& flag);

  // With the keys that are given one by one, as in `--flag.key value`. Null if there is none.
  Document take_json(const std::string& flag);

  const ShellVariable* find_variable(std::string_view name) const;
  std::optional<Document> variable(const std::string& name) const;

  // Of the flags that are left and not `harmless`, and of the variables that podsim does not model.
  void warn_of_rest(std::string_view harmless, Notices& notices) const;

  // Of a flag that was taken, or else of the command.
  InputError error(const std::string& flag, const std::string& problem, std::string hint) const;

 private:
  struct Flag {
    ShellWord value;
    bool is_taken = false;
  };

  std::map<std::string, Flag> flags_;
  std::vector<ShellVariable> variables_;
  Document::Place place_;
};

}  // namespace podsim::vllm
