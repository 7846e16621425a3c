#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "analysis/storage/spool.h"

// A content's size and CRC-32, as in "12 bytes, crc32 0badcafe".
namespace podsim {

std::string fingerprint_of(std::string_view content);
std::string fingerprint_of(const Spool& content);
// A gzipped file is inflated, as every input is. One that cannot be read counts as empty.
std::string fingerprint_of_file(const std::filesystem::path& path);

}  // namespace podsim
