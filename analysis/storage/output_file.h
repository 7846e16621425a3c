#pragma once

#include <filesystem>
#include <string>

#include "analysis/storage/spool.h"

namespace podsim {

// From now on, Ctrl-C and its like end the process only once no thread has a temporary file.
void wait_for_files_on_signals();

// Throws if no file could be written there, or it would replace `input`, so that a long run fails before it begins.
void check_output_path(const std::filesystem::path& path, const std::filesystem::path& input = {});

// Writes under a temporary name and renames: the file is whole or as it was. Throws a MachineError.
void write_whole_file(const std::filesystem::path& path, const Spool& content);
void write_whole_file(const std::filesystem::path& path, std::string content);

// With its parents. Throws a MachineError.
void create_folder(const std::filesystem::path& path);

}  // namespace podsim
