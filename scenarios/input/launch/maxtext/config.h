#pragma once

#include <optional>
#include <string>

#include "engine/base/notices.h"
#include "models/workloads/transformer/architecture.pb.h"
#include "scenarios/input/files.h"
#include "scenarios/input/launch/maxtext/rules.h"
#include "scenarios/input/model_configs/config_keys.h"

namespace podsim {

// A run's keys as MaxText layers them: its defaults, a chain of config files, the model's file and the command line.
struct MaxTextConfig {
  ConfigKeys keys;
  MaxTextRules rules;
  Architecture model;
  std::optional<Architecture> preset;  // If the model is one, but for its multi-token prediction.
  bool has_teacher = false;
};

// Without a path, the config is MaxText's base.yml. An error about the file names the field `path`.
MaxTextConfig read_maxtext_config(const std::string& path, const Document& settings, InputFiles& files,
                                  Notices& notices);

MaxTextConfig read_teachers_config(const std::string& path, Document settings, InputFiles& files, Notices& notices);

// Warns of each key that nothing has read, and that may change the cost.
void warn_of_unread(const ConfigKeys& keys, Notices& notices);

}  // namespace podsim
