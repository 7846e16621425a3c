#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "scenarios/input/input_cache.h"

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
  explicit InputFiles(std::filesystem::path folder, std::shared_ptr<InputCache> cache = nullptr)
      : folder_(std::move(folder)), cache_(std::move(cache)) {}

  std::filesystem::path locate(const std::string& name) const { return (folder_ / name).lexically_normal(); }
  bool has(const std::string& name) const {
    std::error_code ignored;
    return std::filesystem::exists(locate(name), ignored);
  }
  std::string read(const std::string& name, std::size_t limit);
  std::string read_text(const std::string& name, std::size_t limit);

  // A shared pointer to what `parse` returns, which reads its files through this object. With a cache, each call site
  // runs `parse` once for each `key`, so the key must hold all that the result depends on, such as the file's name.
  template <typename Parse>
  auto parse_once(const std::string& key, const Parse& parse) {
    using Value = const std::invoke_result_t<Parse>;
    return std::static_pointer_cast<Value>(
        find_or_parse(typeid(Parse), key, [&] { return std::make_shared<Value>(parse()); }));
  }

  // The name of each file read so far, with its size and CRC-32.
  using Fingerprints = std::vector<std::pair<std::string, std::string>>;
  const Fingerprints& fingerprints() const { return fingerprints_; }

 private:
  std::shared_ptr<const void> find_or_parse(std::type_index call_site, const std::string& key,
                                            const std::function<std::shared_ptr<const void>()>& parse);

  std::filesystem::path folder_;
  std::shared_ptr<InputCache> cache_;
  std::size_t bytes_read_ = 0;
  Fingerprints fingerprints_;
};

}  // namespace podsim
