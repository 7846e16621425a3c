#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "scenarios/input/document.h"
#include "scenarios/input/input_cache.h"

namespace podsim {

inline constexpr std::size_t kLargestTrace = std::size_t{2} << 30;
inline constexpr std::size_t kLargestDocument = std::size_t{256} << 20;

// Whether a chip or a model is named by the path of a file.
bool is_file_name(std::string_view name);

// A file's content, inflated if it is gzipped. Throws an InputError that its caller places.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

// UTF-8 with plain spaces and line feeds, from UTF-8, Latin-1, or UTF-16 with a byte-order mark. Errors name `file`.
std::string decode_text(std::string bytes, const std::string& file);

// The files that a scenario names, relative to its own folder.
class InputFiles {
 public:
  InputFiles(std::filesystem::path folder, std::shared_ptr<InputLog> log, std::shared_ptr<InputCache> cache)
      : folder_(std::move(folder)), log_(std::move(log)), cache_(std::move(cache)) {}

  std::filesystem::path locate(const std::string& name) const { return (folder_ / name).lexically_normal(); }

  // Each of these logs what it finds, since a result also depends on which files are missing.
  bool has(const std::string& name);
  std::vector<std::filesystem::path> profiles_in(const std::string& folder);
  std::string read(const std::string& name, std::size_t limit);
  std::string read_text(const std::string& name, std::size_t limit);
  Document read_document(const std::string& name);  // YAML or JSON.

  // A shared pointer to what `parse` returns, which reads its files through this object. With a cache, each call site
  // runs `parse` once for each `key`, so the key must hold all that the result depends on, such as the file's name.
  template <typename Parse>
  auto parse_once(const std::string& key, const Parse& parse) {
    using Value = const std::invoke_result_t<Parse>;
    return std::static_pointer_cast<Value>(
        find_or_parse(typeid(Parse), key, [&] { return std::make_shared<Value>(parse()); }));
  }

  // Each file that has been read so far.
  std::vector<InputLog::Entry> fingerprints() const;
  // Whether a look now would find what the entry has logged.
  bool is_unchanged(const InputLog::Entry& entry) const;

 private:
  std::shared_ptr<const void> find_or_parse(std::type_index call_site, const std::string& key,
                                            const std::function<std::shared_ptr<const void>()>& parse);

  void log(InputCache::Finding finding);

  std::filesystem::path folder_;
  std::shared_ptr<InputLog> log_;
  std::shared_ptr<InputCache> cache_;
  std::size_t bytes_read_ = 0;
  std::vector<InputCache::Finding> findings_;
};

}  // namespace podsim
