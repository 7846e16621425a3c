#include "analysis/storage/spool.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "analysis/storage/signals.h"
#include "engine/base/errors.h"

namespace podsim {
namespace {

constexpr std::size_t kMostInMemory = 32 << 20;

std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
}

[[noreturn]] void fail() {
  throw MachineError(fmt::format("cannot use a temporary file in {}: {}; TMPDIR chooses the folder", temporary_folder(),
                                 std::generic_category().message(errno)));
}

}  // namespace

Spool& Spool::operator=(Spool&& other) noexcept {
  std::swap(memory_, other.memory_);
  std::swap(size_, other.size_);
  std::swap(file_, other.file_);
  return *this;
}

Spool::~Spool() {
  if (is_on_disk()) close(file_);
}

Spool Spool::written_by(const std::function<void(const std::string& path)>& open) {
  std::string path = temporary_folder() + "/podsim-XXXXXX";
  const SignalDelay delay;
  Spool spool;
  spool.file_ = mkstemp(path.data());
  if (spool.file_ < 0) fail();
  try {
    open(path);
  } catch (...) {
    unlink(path.c_str());
    throw;
  }
  unlink(path.c_str());
  return spool;
}

std::size_t Spool::size() const {
  if (!is_on_disk()) return size_;
  struct stat status {};
  if (fstat(file_, &status) != 0) fail();
  return status.st_size;
}

void Spool::write(std::size_t offset, std::string_view bytes) {
  if (!is_on_disk() && offset + bytes.size() > kMostInMemory) {
    const std::string held = std::move(memory_);
    *this = written_by([](const std::string& /*path*/) {});
    append(held);
  }
  size_ = std::max(size_, offset + bytes.size());
  if (!is_on_disk()) {
    memory_.resize(size_);
    bytes.copy(memory_.data() + offset, bytes.size());
    return;
  }
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0) fail();
    bytes.remove_prefix(written);
    offset += written;
  }
}

void Spool::read(std::size_t offset, std::span<char> into) const {
  if (!is_on_disk()) {
    memory_.copy(into.data(), into.size(), offset);
    return;
  }
  while (!into.empty()) {
    const ssize_t got = pread(file_, into.data(), into.size(), static_cast<off_t>(offset));
    if (got <= 0) fail();
    into = into.subspan(got);
    offset += got;
  }
}

void Spool::for_each_block(const std::function<void(std::string_view)>& visit) const {
  constexpr std::size_t kBlock = 1 << 20;
  const std::size_t whole = size();
  std::string block;
  for (std::size_t done = 0; done < whole; done += block.size()) {
    block.resize(std::min(kBlock, whole - done));
    read(done, block);
    visit(block);
  }
}

}  // namespace podsim
