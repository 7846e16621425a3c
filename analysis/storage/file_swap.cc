#include "analysis/storage/file_swap.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <random>

#include "analysis/storage/signals.h"
#include "engine/base/errors.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// Closes the descriptor. Errors name `shown`.
void write_to(int descriptor, const Spool& content, const fs::path& shown) {
  std::unique_ptr<FILE, int (*)(FILE*)> file(descriptor < 0 ? nullptr : fdopen(descriptor, "w"), std::fclose);
  if (!file) fail_to_write(shown, errno);
  content.for_each_block([&](std::string_view block) {
    if (std::fwrite(block.data(), 1, block.size(), file.get()) != block.size()) fail_to_write(shown, errno);
  });
  // Without fsync, a crash of the machine could keep the rename and lose the content. Pipes and some devices and file
  // systems have nothing to flush, and say so with EINVAL.
  if (std::fflush(file.get()) != 0 || (fsync(descriptor) != 0 && errno != EINVAL) || std::fclose(file.release()) != 0)
    fail_to_write(shown, errno);
}

// Creates `path` with the mode of the file that it will replace.
int create_like(const fs::path& path, const fs::path& replaced) {
  struct stat old {};
  const bool keeps_mode = stat(replaced.c_str(), &old) == 0 || stat(aside_of(replaced).c_str(), &old) == 0;
  const mode_t mode = keeps_mode ? old.st_mode & 0777 : 0666;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
  // Restores the bits that the umask cleared. It fails only on file systems without modes.
  if (descriptor >= 0 && keeps_mode) fchmod(descriptor, mode);
  return descriptor;
}

// Renames that are undone unless all succeed, and temporary files that go in either case.
class Transaction {
 public:
  Transaction() = default;
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    std::ranges::reverse(moves_);
    for (const auto& [from, to] : moves_) {
      if (std::rename(to.c_str(), from.c_str()) != 0) std::erase(temporaries_, to);
    }
    for (const fs::path& temporary : temporaries_) unlink(temporary.c_str());
  }

  fs::path temporary_beside(const fs::path& path) {
    return temporaries_.emplace_back(path.parent_path() /
                                     fmt::format(".podsim-{}-{:x}.tmp", getpid(), std::random_device()()));
  }
  void move_out(const fs::path& path, const fs::path& to) {
    if (!move(path, to) && errno != ENOENT) fail_to_write(path, errno);
  }
  void move_in(const fs::path& from, const fs::path& path) {
    if (!move(from, path)) fail_to_write(path, errno);
  }
  void commit() { moves_.clear(); }

 private:
  bool move(const fs::path& from, const fs::path& to) {
    if (std::rename(from.c_str(), to.c_str()) != 0) return false;
    moves_.emplace_back(from, to);
    return true;
  }

  SignalDelay delay_;
  std::vector<fs::path> temporaries_;
  std::vector<std::pair<fs::path, fs::path>> moves_;
};

}  // namespace

fs::path target_of(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, ignored); ++links)
    path = path.parent_path() / fs::read_symlink(path, ignored);
  return path;
}

fs::path aside_of(const fs::path& path) { return target_of(path) += ".podsim-old"; }

void swap_files(const std::vector<FileChange>& changes) {
  Transaction transaction;
  std::vector<std::pair<fs::path, fs::path>> fresh;
  for (const FileChange& change : changes) {
    if (change.content == nullptr) continue;
    fresh.emplace_back(transaction.temporary_beside(change.path), change.path);
    write_to(create_like(fresh.back().first, change.path), *change.content, change.path);
  }
  const bool is_one_rename = changes.size() == 1 && fresh.size() == 1;
  for (auto change = changes.rbegin(); change != changes.rend() && !is_one_rename; ++change)
    transaction.move_out(change->path, change->keep_as.value_or(transaction.temporary_beside(change->path)));
  for (const auto& [temporary, path] : fresh) transaction.move_in(temporary, path);
  transaction.commit();
}

void write_in_place(const fs::path& path, std::optional<int> descriptor, const Spool& content) {
  write_to(descriptor ? fcntl(*descriptor, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_CLOEXEC), content,
           path);
}

void fail_to_write(const fs::path& path, int error) {
  throw MachineError(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(error)));
}

}  // namespace podsim
