#include "analysis/storage/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <random>

#include "analysis/storage/signals.h"
#include "engine/base/errors.h"

namespace podsim {
namespace {

namespace fs = std::filesystem;

// These return 0, or the errno of the first failure.
int write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) bytes.remove_prefix(written);
    if (written < 0 && errno != EINTR) return errno;
  }
  return 0;
}

int write_to(const fs::path& path, int flags, const Spool& content, std::optional<mode_t> mode = {}) {
  constexpr std::size_t kBlock = 1 << 20;
  const std::size_t size = content.size();
  std::string block;
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, mode.value_or(0666));
  if (file < 0) return errno;
  if (mode) fchmod(file, *mode);  // For what the umask took. It fails only where files have no modes.
  int error = 0;
  try {
    for (std::size_t done = 0; done < size && error == 0; done += block.size()) {
      block.resize(std::min(kBlock, size - done));
      content.read(done, block);
      error = write_all(file, block);
    }
  } catch (const MachineError&) {
    error = EIO;
  }
  // Without this, a crash of the machine could keep the rename and lose the content. Pipes and some devices and file
  // systems have nothing to flush, and say so with EINVAL.
  if (error == 0 && fsync(file) != 0 && errno != EINVAL) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  return error;
}

[[noreturn]] void fail(const fs::path& path, int error) {
  throw MachineError(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(error)));
}

std::optional<mode_t> mode_of(const fs::path& path) {
  std::error_code error;
  const fs::perms mode = fs::status(path, error).permissions() & fs::perms::all;
  return error ? std::nullopt : std::optional(static_cast<mode_t>(mode));
}

void refuse_dash(const fs::path& path) {
  if (path == "-")
    throw InputError("", "this output cannot go to standard output", "give it a name; ./- is one that is called -");
}

}  // namespace

void check_output_path(const fs::path& path, const fs::path& input) {
  refuse_dash(path);
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const SourceLocation place{path.string(), 0};
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored))
    throw InputError(place, fmt::format("there is no folder {}", folder.string()), "create it first");
  if (path.empty() || fs::is_directory(path, ignored))
    throw InputError(place, "this is a folder", "give the name of a file");
  if (fs::equivalent(path, input, ignored))
    throw InputError(place, "the output would replace the input", "give it another name");
  if (!fs::is_other(path, ignored) && access(folder.c_str(), W_OK) != 0) fail(path, errno);
}

void create_folder(const fs::path& path) {
  refuse_dash(path);
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_directory(path, error))
    throw InputError(SourceLocation{path.string(), 0}, "this is a file", "give the name of a folder");
  fs::create_directories(path, error);
  if (error) throw MachineError(fmt::format("cannot create {}: {}", path.string(), error.message()));
}

void write_whole_file(const fs::path& path, std::string content) { write_whole_file(path, Spool(std::move(content))); }

void write_whole_file(const fs::path& path, const Spool& content) {
  std::error_code ignored;
  if (fs::is_other(path, ignored)) {  // A device or a pipe, which a rename would replace.
    if (const int error = write_to(path, 0, content); error != 0) fail(path, error);
    return;
  }
  const fs::path target = fs::is_symlink(path, ignored) && fs::exists(path, ignored) ? fs::canonical(path) : path;
  const fs::path temporary =
      target.parent_path() / fmt::format(".podsim-{}-{:x}.tmp", getpid(), std::random_device()());
  const SignalDelay delay;
  int error = write_to(temporary, O_CREAT | O_EXCL, content, mode_of(target));
  if (error == 0 && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error == 0) return;
  unlink(temporary.c_str());
  fail(path, error);
}

}  // namespace podsim
