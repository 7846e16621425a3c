#include "analysis/storage/outputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/storage/file_swap.h"
#include "analysis/storage/fingerprint.h"
#include "engine/base/check.h"
#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

InputError refusal(const fs::path& path, const std::string& problem, std::string hint) {
  return {SourceLocation{path.string(), 0}, problem, std::move(hint)};
}

void refuse_dash(const fs::path& path) {
  if (path == "-")
    throw InputError("", "this output cannot go to standard output", "give it a name, or write ./- for a file named -");
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(target_of(path)), ignored);
  };
  return fs::equivalent(a, b, ignored) || resolved(a) == resolved(b);
}

// The superuser may write anything, so the mode counts too.
bool is_read_only(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  return (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || (access(path.c_str(), W_OK) != 0 && errno == EACCES);
}

// The descriptor by which the caller has handed this file over, as with `-o /dev/stdout >> log` or `-o /dev/fd/3`.
std::optional<int> descriptor_of(const fs::path& path) {
  struct stat named {};
  if (stat(path.c_str(), &named) != 0 || !S_ISREG(named.st_mode)) return std::nullopt;
  const auto numbered = static_cast<int>(to_integer(path.filename().string()).value_or(-1));
  for (const int descriptor : {numbered, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat opened {};
    if (fstat(descriptor, &opened) == 0 && opened.st_dev == named.st_dev && opened.st_ino == named.st_ino &&
        (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY)
      return descriptor;
  }
  return std::nullopt;
}

}  // namespace

Outputs::Unnamed Outputs::ours_by_name() {
  return {[](const fs::path& /*path*/) { return true; }};
}

void Outputs::claim(const fs::path& path, std::optional<Unnamed> unnamed) {
  refuse_dash(path);
  std::error_code ignored;
  if (!fs::is_other(path, ignored) &&
      std::ranges::any_of(files_, [&](const File& other) { return is_same_file(path, other.path); }))
    throw refusal(path, "two outputs would be written to this one file", "give each a name of its own");
  check(files_.emplace_back(File{path, std::move(unnamed)}));
}

void Outputs::check() {
  for (File& file : files_) check(file);
}

// `is_ours` can be slow, so its answer is cached until the file changes. Another shard of a sweep may replace the file
// during the check, which is then repeated.
bool Outputs::is_foreign(File& file, const Unnamed& unnamed) {
  const auto identity = [&]() -> std::optional<Identity> {
    struct stat status {};
    if (stat(file.path.c_str(), &status) != 0) return std::nullopt;
    return Identity{status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  };
  for (auto found = identity(); found && found != file.found_ours; found = identity()) {
    if (unnamed.is_ours(file.path)) {
      file.found_ours = found;
    } else if (identity() == found) {
      return true;
    }
  }
  return false;
}

bool Outputs::is_input(const fs::path& path) const {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return false;
  for (const auto& [input, entry] : inputs_->entries()) {
    if (fs::equivalent(path, input, ignored)) return true;
  }
  const std::string& recorded = inputs_->recorded();
  return !recorded.empty() && fs::is_regular_file(path, ignored) && !fs::is_empty(path, ignored) &&
         recorded.find(fingerprint_of_file(path)) != std::string::npos;
}

void Outputs::check(File& file) const {
  const fs::path& path = file.path;
  const fs::path target = target_of(path);
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  std::error_code ignored;
  if (path.empty() || fs::is_directory(path, ignored))
    throw refusal(path, "this is a folder", "give the name of a file");
  if (fs::is_other(path, ignored) && !file.unnamed) return;  // A device or a pipe holds nothing that could be lost.
  if (is_input(path))
    throw refusal(path, "the output would replace an input",
                  file.unnamed ? file.unnamed->hint : "give it another name");
  if (descriptor_of(path) && !file.unnamed) return;
  if (!fs::is_directory(folder, ignored))
    throw refusal(path, fmt::format("there is no folder {}", folder.string()), "create it first");
  if (file.unnamed && (fs::is_other(path, ignored) || is_foreign(file, *file.unnamed)))
    throw refusal(path, "an output would replace this file, which is not as podsim wrote it", file.unnamed->hint);
  if (is_read_only(path)) throw refusal(path, "this file is read-only", "write elsewhere, or make it writable");
  if (access(folder.c_str(), W_OK) != 0) fail_to_write(path, errno);
}

Outputs::File& Outputs::claimed(const fs::path& path) {
  const auto found = std::ranges::find(files_, path, &File::path);
  check_invariant(found != files_.end(), "an output is claimed before it is written");
  return *found;
}

void Outputs::put(const fs::path& path, Spool content) { claimed(path).content = std::move(content); }

void Outputs::discard(const fs::path& path) { claimed(path).is_discarded = true; }

void Outputs::set_aside(const fs::path& path) { claimed(path).is_set_aside = true; }

void Outputs::commit() {
  check();
  std::vector<FileChange> changes;
  for (const File& file : files_) {
    std::error_code ignored;
    const std::optional<int> descriptor = descriptor_of(file.path);
    if (file.content && (descriptor || fs::is_other(file.path, ignored))) {
      write_in_place(file.path, descriptor, *file.content);
    } else if (file.content) {
      changes.push_back({target_of(file.path), &*file.content});
    } else if (file.is_discarded) {
      changes.push_back({file.path, nullptr});
    } else if (file.is_set_aside) {
      changes.push_back({target_of(file.path), nullptr, aside_of(file.path)});
    }
  }
  swap_files(changes);
  files_.clear();
}

void create_folder(const fs::path& path) {
  refuse_dash(path);
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_directory(path, error))
    throw refusal(path, "this is a file", "give the name of a folder");
  fs::create_directories(path, error);
  if (error) throw MachineError(fmt::format("cannot create {}: {}", path.string(), error.message()));
}

}  // namespace podsim
