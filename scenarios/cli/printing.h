#pragma once

#include <google/protobuf/message.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "analysis/storage/outputs.h"
#include "engine/base/notices.h"

namespace podsim {

// The flag --json, and the result in the form that it chooses.
struct ResultPrinter {
  bool json = false;

  CLI::Option* define_flag(CLI::App& app) { return app.add_flag("--json", json, "Print JSON"); }
  void print(const google::protobuf::Message& result, const std::string& text) const;
};

// The flag --verbose, and the notices that it lets through.
struct NoticePrinter {
  bool verbose = false;

  void define_flag(CLI::App& app) { app.add_flag("--verbose", verbose, "Print notes too, and not only warnings"); }
  void print(const Notices& notices) const;
};

// Where a command puts the one thing that it makes: a file, or standard output if its name is "-".
class Output {
 public:
  explicit Output(std::string name, std::shared_ptr<const InputLog> inputs = std::make_shared<InputLog>());

  bool is_file() const { return name_ != "-"; }
  void write(Spool content);
  void write(std::string content) { write(Spool(std::move(content))); }

 private:
  std::string name_;
  Outputs outputs_;
};

}  // namespace podsim
