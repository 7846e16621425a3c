#pragma once

#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "scenarios/input/files.h"
#include "scenarios/input/launch/vllm/command_line.h"

namespace podsim::vllm {

// What `vllm serve` and `vllm bench serve` say, as a scenario's fields. Each has the place of its flag.
struct ServerLaunch {
  Document serving{.kind = Document::Kind::kMap};
  Document mesh;
  std::int64_t devices = 1;
  Document flags;        // XLA's. Null unless the script sets them.
  int image_tokens = 0;  // Of one image.
  bool has_load = false;
};

// None if the script has neither command. A model's folder is looked for in `folder`.
std::optional<ServerLaunch> read_launch(const std::string& script, const std::string& file, const std::string& folder,
                                        InputFiles& files, Notices& notices);

// The steps of read_launch().
void read_server(CommandLine& command, const std::string& folder, InputFiles& files, ServerLaunch& launch,
                 Notices& notices);
void read_load(CommandLine& command, ServerLaunch& launch, Notices& notices);

}  // namespace podsim::vllm
