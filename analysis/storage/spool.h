#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace podsim {

// Bytes that stay in memory while they are few, and otherwise move to a temporary file without a name, which nothing
// can leave behind. Throws a MachineError if that file fails.
class Spool {
 public:
  Spool() = default;
  explicit Spool(std::string bytes) : memory_(std::move(bytes)), size_(memory_.size()) {}
  Spool(Spool&& other) noexcept { *this = std::move(other); }
  Spool& operator=(Spool&& other) noexcept;
  ~Spool();

  // For a library that writes a file by its name: `open` is given one, which is gone when it returns.
  static Spool written_by(const std::function<void(const std::string& path)>& open);

  std::size_t size() const;
  bool is_on_disk() const { return file_ >= 0; }

  void append(std::string_view bytes) { write(size_, bytes); }
  void write(std::size_t offset, std::string_view bytes);
  void read(std::size_t offset, std::span<char> into) const;
  void for_each_block(const std::function<void(std::string_view)>& visit) const;

 private:
  // A part of the file, so that small reads and writes in a row cost one system call.
  struct Window {
    std::size_t offset = 0;
    std::string bytes;

    std::size_t end() const { return offset + bytes.size(); }
    bool overlaps(std::size_t from, std::size_t size) const { return from < end() && from + size > offset; }
  };

  void flush() const;

  mutable Window unwritten_;
  mutable Window last_read_;
  std::string memory_;
  std::size_t size_ = 0;
  int file_ = -1;
};

}  // namespace podsim
