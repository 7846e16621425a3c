#pragma once

#include <filesystem>
#include <string_view>

#include "analysis/storage/spool.h"

// A checksum of a whole HDF5 file, which tells whether anyone has edited it. It is a text attribute of the root. HDF5
// keeps no checksum of texts, so its digits can be filled in after the file is closed.
namespace podsim::hdf5 {

inline constexpr const char* kSealAttribute = "FILE_CRC32";
inline constexpr std::string_view kBlankSeal = "podsim seal 00000000";

// Replaces the blank seal, which must be near the start of the file, with the checksum.
void fill_in_seal(Spool& file);

bool has_whole_seal(const std::filesystem::path& path);

}  // namespace podsim::hdf5
