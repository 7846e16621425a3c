#include "analysis/storage/hdf5_seal.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "analysis/storage/fingerprint.h"
#include "engine/base/check.h"

namespace podsim::hdf5 {
namespace {

constexpr std::size_t kSealedHead = std::size_t{1} << 16;  // The seal lies within these first bytes.
constexpr std::string_view kSealLabel = kBlankSeal.substr(0, kBlankSeal.find('0'));

std::string seal_with(std::uint32_t crc) { return fmt::format("{}{:08x}", kSealLabel, crc); }

}  // namespace

void fill_in_seal(Spool& file) {
  std::string head(std::min(file.size(), kSealedHead), '\0');
  file.read(0, head);
  const std::size_t at = head.find(kBlankSeal);
  check_invariant(at != std::string::npos, "the seal is near the start of its file");
  std::uint32_t crc = 0;
  file.for_each_block([&](std::string_view block) { crc = crc32_after(crc, block); });
  file.write(at, seal_with(crc));
}

bool has_whole_seal(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  const auto next_block = [&] {
    std::string block(kSealedHead, '\0');
    block.resize(file.read(block.data(), std::ssize(block)).gcount());
    return block;
  };
  std::string block = next_block();
  const std::size_t at = block.find(kSealLabel);
  if (at == std::string::npos) return false;
  const std::string stored = block.substr(at, kBlankSeal.size());
  block.replace(at, kBlankSeal.size(), kBlankSeal);
  std::uint32_t crc = 0;
  for (; !block.empty(); block = next_block()) crc = crc32_after(crc, block);
  return stored == seal_with(crc);
}

}  // namespace podsim::hdf5
