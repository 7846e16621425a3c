#include "analysis/storage/fingerprint.h"

#include <fmt/format.h>
#include <zlib.h>

#include <memory>

namespace podsim {
namespace {

struct Fingerprint {
  std::size_t size = 0;
  std::uint32_t checksum = 0;

  Fingerprint& add(std::string_view block) {
    size += block.size();
    checksum = crc32_after(checksum, block);
    return *this;
  }
  std::string text() const { return fmt::format("{} bytes, crc32 {:08x}", size, checksum); }
};

}  // namespace

std::uint32_t crc32_after(std::uint32_t crc, std::string_view block) {
  return static_cast<std::uint32_t>(crc32_z(crc, reinterpret_cast<const Bytef*>(block.data()), block.size()));
}

std::string fingerprint_of(std::string_view content) { return Fingerprint().add(content).text(); }

std::string fingerprint_of(const Spool& content) {
  Fingerprint fingerprint;
  content.for_each_block([&](std::string_view block) { fingerprint.add(block); });
  return fingerprint.text();
}

std::string fingerprint_of_file(const std::filesystem::path& path) {
  Fingerprint fingerprint;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), &gzclose);
  std::string block(std::size_t{1} << 16, '\0');
  for (int got = 1; file && got > 0;) {
    got = gzread(file.get(), block.data(), static_cast<unsigned>(block.size()));
    if (got > 0) fingerprint.add(std::string_view(block).substr(0, got));
  }
  return fingerprint.text();
}

}  // namespace podsim
