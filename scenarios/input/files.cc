#include "scenarios/input/files.h"

#include <fmt/format.h>
#include <zlib.h>

#include <memory>

#include "analysis/profiles/readers.h"
#include "analysis/storage/fingerprint.h"
#include "analysis/text/utf8.h"
#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"

namespace podsim {

namespace {

std::vector<std::filesystem::path> list_profiles(const std::filesystem::path& folder) {
  using Entries = std::filesystem::recursive_directory_iterator;
  constexpr int kDeepest = 4;
  std::vector<std::filesystem::path> paths;
  std::error_code ignored;
  for (Entries entry(folder, std::filesystem::directory_options::skip_permission_denied, ignored); entry != Entries();
       entry.increment(ignored)) {
    if (entry.depth() == kDeepest) entry.disable_recursion_pending();
    if (entry->is_regular_file(ignored) && looks_like_profile(entry->path().filename().string()))
      paths.push_back(entry->path().lexically_relative(folder));
  }
  std::ranges::sort(paths);
  return paths;
}

// What can be told without reading a file.
std::string outline_of(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    std::string names;
    for (const std::filesystem::path& profile : list_profiles(path)) names += profile.string() + '\n';
    return "a folder, listed in " + fingerprint_of(names);
  }
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  return error ? "no file" : fmt::format("{} bytes", size);
}

}  // namespace

bool is_file_name(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower.find('/') != std::string::npos || lower.ends_with(".yaml") || lower.ends_with(".yml") ||
         lower.ends_with(".json");
}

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

std::string decode_text(std::string bytes, const std::string& file) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = from_utf16(bytes, bytes[0] == '\xfe' ? std::endian::big : std::endian::little);
  } else {
    bytes = as_utf8(std::move(bytes));
  }
  if (const std::size_t zero = bytes.find('\0'); zero != std::string::npos) {
    const auto line = static_cast<int>(1 + std::ranges::count(std::string_view(bytes).substr(0, zero), '\n'));
    throw InputError(SourceLocation{file, line},
                     "this file holds zero bytes, so it is damaged, is no text, or is UTF-16 without a byte-order mark",
                     "save it as UTF-8");
  }
  if (bytes.starts_with("\ufeff")) bytes.erase(0, 3);
  for (const char* no_break : kNoBreakSpaces) {
    if (bytes.find(no_break) != std::string::npos) bytes = replace_all(std::move(bytes), no_break, " ");
  }
  for (std::size_t at = bytes.find('\r'); at != std::string::npos; at = bytes.find('\r', at + 1)) {
    if (bytes[at + 1] != '\n') bytes[at] = '\n';
  }
  return bytes;
}

void InputFiles::log(InputCache::Finding finding) {
  log_->add(locate(finding.entry.name), finding.entry);
  findings_.push_back(std::move(finding));
}

bool InputFiles::has(const std::string& name) {
  std::error_code ignored;
  if (std::filesystem::exists(locate(name), ignored)) return true;
  log({{name, outline_of(locate(name))}, false});
  return false;
}

std::vector<std::filesystem::path> InputFiles::profiles_in(const std::string& folder) {
  log({{folder, outline_of(locate(folder))}, false});
  return list_profiles(locate(folder));
}

std::string InputFiles::read(const std::string& name, std::size_t limit) {
  std::string content;
  try {
    content = read_file(locate(name), limit);
  } catch (const InputError&) {
    log({{name, outline_of(locate(name))}, false});
    throw;
  }
  log({{name, fingerprint_of(content)}, true});
  bytes_read_ += content.size();
  return content;
}

std::vector<InputLog::Entry> InputFiles::fingerprints() const {
  std::vector<InputLog::Entry> entries;
  for (const auto& [entry, is_read] : findings_) {
    if (is_read) entries.push_back(entry);
  }
  return entries;
}

bool InputFiles::is_unchanged(const InputLog::Entry& entry) const {
  const std::filesystem::path path = locate(entry.name);
  std::error_code ignored;
  try {
    return entry.fingerprint == outline_of(path) ||
           (std::filesystem::is_regular_file(path, ignored) &&
            entry.fingerprint == fingerprint_of(read_file(path, kLargestTrace)));
  } catch (const InputError&) {
    return false;
  }
}

std::string InputFiles::read_text(const std::string& name, std::size_t limit) {
  refuse_profile(locate(name));
  std::string content = read(name, limit);
  refuse_profile(locate(name), content);
  return decode_text(std::move(content), locate(name).string());
}

Document InputFiles::read_document(const std::string& name) {
  return parse_document(read_text(name, kLargestDocument), locate(name).string());
}

std::shared_ptr<const void> InputFiles::find_or_parse(std::type_index call_site, const std::string& key,
                                                      const std::function<std::shared_ptr<const void>()>& parse) {
  if (!cache_) return parse();
  const std::ptrdiff_t files_before = std::ssize(findings_);
  const std::size_t bytes_before = bytes_read_;
  const InputCache::Parsed parsed = cache_->find_or_parse({call_site, folder_.string() + '\0' + key}, [&] {
    InputCache::Parsed fresh{parse()};
    fresh.findings.assign(findings_.begin() + files_before, findings_.end());
    fresh.bytes_read = bytes_read_ - bytes_before;
    return fresh;
  });
  findings_.resize(files_before);
  for (const InputCache::Finding& finding : parsed.findings) log(finding);
  return parsed.value;
}

}  // namespace podsim
