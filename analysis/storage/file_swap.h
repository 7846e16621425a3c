#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "analysis/storage/spool.h"

// How Outputs reach the disk. A failure is a MachineError.
namespace podsim {

// Where a symbolic link leads, even if nothing is there yet.
std::filesystem::path target_of(std::filesystem::path path);
// Where a file is kept while its replacement is made. For a symbolic link it is beside the target, so the link stays.
std::filesystem::path aside_of(const std::filesystem::path& path);

struct FileChange {
  std::filesystem::path path;
  const Spool* content;                          // Null to remove the file.
  std::optional<std::filesystem::path> keep_as;  // Where the old file goes, if it is not to be deleted.
};

// Makes all the changes, or none. Even a crash of the machine leaves no new file among old ones.
void swap_files(const std::vector<FileChange>& changes);

// For a device, a pipe, or a file that is open at `descriptor`. A rename would replace these.
void write_in_place(const std::filesystem::path& path, std::optional<int> descriptor, const Spool& content);

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error);

}  // namespace podsim
