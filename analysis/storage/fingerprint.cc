#include "analysis/storage/fingerprint.h"

#include <fmt/format.h>
#include <zlib.h>

#include <fstream>

namespace podsim {
namespace {

struct Fingerprint {
  std::size_t size = 0;
  uLong checksum = 0;

  Fingerprint& add(std::string_view block) {
    size += block.size();
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(block.data()), block.size());
    return *this;
  }
  std::string text() const { return fmt::format("{} bytes, crc32 {:08x}", size, checksum); }
};

}  // namespace

std::string fingerprint_of(std::string_view content) { return Fingerprint().add(content).text(); }

std::string fingerprint_of(const Spool& content) {
  Fingerprint fingerprint;
  content.for_each_block([&](std::string_view block) { fingerprint.add(block); });
  return fingerprint.text();
}

std::string fingerprint_of_file(const std::filesystem::path& path) {
  Fingerprint fingerprint;
  std::ifstream file(path, std::ios::binary);
  std::string block(std::size_t{1} << 16, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    fingerprint.add(std::string_view(block).substr(0, file.gcount()));
  return fingerprint.text();
}

}  // namespace podsim
