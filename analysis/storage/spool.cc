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
constexpr std::size_t kWindow = 64 << 10;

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
  std::swap(unwritten_, other.unwritten_);
  std::swap(last_read_, other.last_read_);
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
  flush();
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
  if (last_read_.overlaps(offset, bytes.size())) last_read_.bytes.clear();
  if (offset != unwritten_.end() || unwritten_.bytes.size() >= kWindow) flush();
  if (unwritten_.bytes.empty()) unwritten_.offset = offset;
  unwritten_.bytes += bytes;
}

void Spool::flush() const {
  for (std::size_t done = 0; done < unwritten_.bytes.size();) {
    const std::string_view rest = std::string_view(unwritten_.bytes).substr(done);
    const ssize_t written = pwrite(file_, rest.data(), rest.size(), static_cast<off_t>(unwritten_.offset + done));
    if (written < 0) fail();
    done += written;
  }
  unwritten_.bytes.clear();
}

void Spool::read(std::size_t offset, std::span<char> into) const {
  if (!is_on_disk()) {
    memory_.copy(into.data(), into.size(), offset);
    return;
  }
  if (offset < last_read_.offset || offset + into.size() > last_read_.end()) {
    flush();
    last_read_.offset = offset;
    last_read_.bytes.resize(std::max(kWindow, into.size()));
    std::size_t done = 0;
    while (done < into.size()) {
      const ssize_t got =
          pread(file_, &last_read_.bytes[done], last_read_.bytes.size() - done, static_cast<off_t>(offset + done));
      if (got <= 0) fail();
      done += got;
    }
    last_read_.bytes.resize(done);
  }
  last_read_.bytes.copy(into.data(), into.size(), offset - last_read_.offset);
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
