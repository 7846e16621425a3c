#pragma once

#include <string>

#include "engine/base/notices.h"
#include "scenarios/input/document.h"

namespace podsim {

inline constexpr const char* kFineTuningConfig = "post_train/sft.yml";

// What starts a MaxText training run.
struct Launch {
  bool fine_tunes = false;   // It starts `train_sft`, the only trainer that adds LoRA's adapters.
  std::string post_trainer;  // The module of a trainer for reinforcement learning, preferences or distillation.
  Document config;           // The path of its config file. Null for the trainer's own.
  Document keys{.kind = Document::Kind::kMap};
  Document flags{.kind = Document::Kind::kScalar};  // LIBTPU_INIT_ARGS.
  std::vector<std::string> other_keys;              // The names of those that cannot bear on the cost.
  Document slice;                                   // What xpk is asked for. Both are null without it.
  Document slices;
  Document release;  // Null unless the script names one.
};

// Of a script's one training command. Keys that cannot bear on the cost are left out, so they may be secret or unknown.
Launch read_launch(const std::string& script, const std::string& file, Notices& notices);

// A script that passes its own arguments on to MaxText. `remark` goes in a comment.
std::string launch_script(const Launch& launch, const std::string& remark);

// The same keys as a config file. The flags go in a comment too.
std::string launch_config(const Launch& launch, const std::string& remark);

// On one line, and with only the keys that podsim reads.
std::string launch_in_short(const Launch& launch);

}  // namespace podsim
