#pragma once

#include <filesystem>
#include <string>

#include "analysis/storage/spool.h"

namespace podsim {

// Throws if no file could be written there, or it would replace `input`, so that a long run fails before it begins.
void check_output_path(const std::filesystem::path& path, const std::filesystem::path& input = {});

// Writes under a temporary name, flushes to the disk and renames, so the file is either whole or as it was.
// A file that is replaced keeps its mode. Throws a MachineError.
void write_whole_file(const std::filesystem::path& path, const Spool& content);
void write_whole_file(const std::filesystem::path& path, std::string content);

// With its parents. Throws a MachineError.
void create_folder(const std::filesystem::path& path);

}  // namespace podsim
