#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace podsim {

inline constexpr std::size_t kLargestTrace = std::size_t{2} << 30;
inline constexpr std::size_t kLargestDocument = std::size_t{256} << 20;

// A file's content, inflated if it is gzipped. Throws an InputError that its caller places.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

// UTF-8 without a byte-order mark, from UTF-8, UTF-16 or Latin-1.
std::string decode_text(std::string bytes);

// The files that a scenario names, relative to its own folder.
class InputFiles {
 public:
  explicit InputFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path locate(const std::string& name) const { return (folder_ / name).lexically_normal(); }
  bool has(const std::string& name) const {
    std::error_code ignored;
    return std::filesystem::exists(locate(name), ignored);
  }
  std::string read(const std::string& name, std::size_t limit);
  std::string read_text(const std::string& name, std::size_t limit) { return decode_text(read(name, limit)); }

  // The name of each file read so far, with its size and CRC-32.
  using Fingerprints = std::vector<std::pair<std::string, std::string>>;
  const Fingerprints& fingerprints() const { return fingerprints_; }

 private:
  std::filesystem::path folder_;
  Fingerprints fingerprints_;
};

}  // namespace podsim
