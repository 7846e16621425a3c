#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "models/workloads/transformer/transformer.pb.h"
#include "scenarios/input/files.h"

namespace podsim {

// A model as it is published on the Hugging Face Hub.
struct Checkpoint {
  Architecture model;
  std::optional<int> length;  // The longest sequence that it was published for.
  bool has_encoders = false;  // Of images or sound, whether or not podsim knows them.
  Notices notices;
};

struct CheckpointTypes {
  std::vector<ModelChoice::Quantisation> quantisation;
  std::optional<DataType> kv_cache;
  Notices notices;
};

// `name` is a folder, or its config. Errors have a place in a file, or else their caller places them.
std::shared_ptr<const Checkpoint> read_checkpoint(const std::string& name, InputFiles& files);

// Warns if the size of the folder's weights does not match these types.
std::shared_ptr<const CheckpointTypes> read_checkpoint_types(const std::string& name, InputFiles& files);

}  // namespace podsim
