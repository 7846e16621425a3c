#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "models/workloads/profile/profile.h"

// Readers of the files that XProf writes. Each throws an InputError that its caller places.
namespace podsim {

// Whether a file's name, or else the start of its content, is that of a profile.
bool looks_like_profile(std::string_view name, std::string_view content = "");

// Throws, saying what to do with it, if a file or folder that should be something else is a profile.
void refuse_profile(const std::filesystem::path& path, std::string_view content = "");

// Tells the three forms apart by their content, which is already inflated. Without `device`, it reads the first TPU.
Profile read_profile(std::string content, std::optional<int> device);

Profile read_xplane(std::string_view content, std::optional<int> device);

// A trace, or the table of hlo_stats.
Profile read_json_profile(std::string content, std::optional<int> device);

}  // namespace podsim
