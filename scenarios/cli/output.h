#pragma once

#include <filesystem>
#include <string>

#include "analysis/storage/spool.h"

namespace podsim {

// Where a command puts the one thing that it makes: a file, or standard output if its name is "-".
class Output {
 public:
  // Throws if no file could be written there, or it would replace `input`.
  explicit Output(std::string name, const std::filesystem::path& input = {});

  bool is_file() const { return name_ != "-"; }
  void write(const Spool& content) const;
  void write(std::string content) const { write(Spool(std::move(content))); }

 private:
  std::string name_;
};

}  // namespace podsim
