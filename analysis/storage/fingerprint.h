#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "analysis/storage/spool.h"

namespace podsim {

// Extends a CRC-32, which starts at 0, by one more block.
std::uint32_t crc32_after(std::uint32_t crc, std::string_view block);

// A content's size and CRC-32, as in "12 bytes, crc32 0badcafe".
std::string fingerprint_of(std::string_view content);
std::string fingerprint_of(const Spool& content);
// A gzipped file is inflated, as every input is. One that cannot be read counts as empty.
std::string fingerprint_of_file(const std::filesystem::path& path);

}  // namespace podsim
