#include "scenarios/input/files.h"

#include <fmt/format.h>
#include <zlib.h>

#include <memory>

#include "analysis/profiles/readers.h"
#include "analysis/text/utf8.h"
#include "engine/base/errors.h"
#include "engine/base/quantity.h"

namespace podsim {

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  constexpr unsigned kBlock = 1 << 16;
  const auto refuse = [&](const std::string& reason, const char* hint) {
    return InputError("", fmt::format("cannot read {}: {}", path.string(), reason), hint);
  };
  const std::string too_large = fmt::format("it is past the limit of {}", format_bytes(static_cast<double>(limit)));
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown && size > limit) throw refuse(too_large, "use a smaller file");
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), &gzclose);
  if (!file)
    throw refuse(std::generic_category().message(errno),
                 "check the path; within a scenario, paths are relative to its file");

  std::string content;
  content.reserve(unknown ? 0 : size + kBlock);
  for (int got = kBlock; got == kBlock;) {
    const std::size_t before = content.size();
    content.resize(before + kBlock);
    got = gzread(file.get(), content.data() + before, kBlock);
    content.resize(before + std::max(got, 0));
    if (content.size() > limit) throw refuse(too_large, "use a smaller file");
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) throw refuse(std::generic_category().message(errno), "give the path of a readable file");
  if (status != Z_OK) throw refuse("its gzip data is damaged or cut off", "copy the file again");
  return content;
}

std::string decode_text(std::string bytes) {
  const bool is_wide = bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0');
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") || is_wide) {
    bytes = from_utf16(bytes, bytes[0] == '\xfe' || bytes[0] == '\0' ? std::endian::big : std::endian::little);
  } else {
    bytes = as_utf8(std::move(bytes));
  }
  if (bytes.starts_with("\ufeff")) bytes.erase(0, 3);
  for (std::size_t at = bytes.find('\r'); at != std::string::npos; at = bytes.find('\r', at + 1)) {
    if (bytes[at + 1] != '\n') bytes[at] = '\n';
  }
  return bytes;
}

std::string InputFiles::read(const std::string& name, std::size_t limit) {
  std::string content = read_file(locate(name), limit);
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(content.data()), content.size());
  fingerprints_.emplace_back(name, fmt::format("{} bytes, crc32 {:08x}", content.size(), checksum));
  bytes_read_ += content.size();
  return content;
}

std::string InputFiles::read_text(const std::string& name, std::size_t limit) {
  refuse_profile(locate(name));
  std::string content = read(name, limit);
  refuse_profile(locate(name), content);
  return decode_text(std::move(content));
}

std::shared_ptr<const void> InputFiles::find_or_parse(std::type_index call_site, const std::string& key,
                                                      const std::function<std::shared_ptr<const void>()>& parse) {
  if (!cache_) return parse();
  const std::ptrdiff_t files_before = std::ssize(fingerprints_);
  const std::size_t bytes_before = bytes_read_;
  const InputCache::Parsed parsed = cache_->find_or_parse({call_site, folder_.string() + '\0' + key}, [&] {
    InputCache::Parsed fresh{parse()};
    fresh.fingerprints.assign(fingerprints_.begin() + files_before, fingerprints_.end());
    fresh.bytes_read = bytes_read_ - bytes_before;
    return fresh;
  });
  fingerprints_.resize(files_before);
  fingerprints_.insert(fingerprints_.end(), parsed.fingerprints.begin(), parsed.fingerprints.end());
  return parsed.value;
}

}  // namespace podsim
