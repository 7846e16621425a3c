#pragma once

#include <optional>
#include <string>

#include "models/workloads/transformer/architecture.pb.h"
#include "scenarios/input/files.h"

namespace podsim {

// What a folder's weights take, by its safetensors files' headers or else by their index.
struct StoredSize {
  double bytes = 0;
  bool is_of_index = false;
  bool has_other_parts = false;  // The bytes include a vision tower or the like, which an index cannot tell apart.
  bool has_head = false;         // They include one, even if it is tied.
};

// None if the folder has neither. Of headers it counts only the text model, and weights of 32 bits as 16.
std::optional<StoredSize> stored_size(const std::string& folder, const Architecture& model, InputFiles& files);

}  // namespace podsim
