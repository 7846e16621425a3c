#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "analysis/storage/spool.h"

// How Outputs reach the disk. Each of these throws a MachineError.
namespace podsim {

struct FileChange {
  std::filesystem::path path;
  const Spool* content;                          // Null to remove the file.
  std::optional<std::filesystem::path> keep_as;  // Where the old file goes, if it is not to be deleted.
};

// Makes all the changes, or none. Even a crash of the machine leaves no new file among old ones.
void swap_files(const std::vector<FileChange>& changes);

// For a device or a pipe, which a rename would replace.
void write_to_device(const std::filesystem::path& path, const Spool& content);

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error);

}  // namespace podsim
