#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <vector>
#include "analysis/storage/input_log.h"

namespace podsim {

// What the runs of one study have made of their input files, so that each file is read and parsed once.
// Many threads may use it.
class InputCache {
 public:
  using Key = std::pair<std::type_index, std::string>;
  struct Finding {
    InputLog::Entry entry;
    bool is_read;  // Otherwise it was only looked for.
  };

  struct Parsed {
    std::shared_ptr<const void> value;
    std::vector<Finding> findings;
    std::size_t bytes_read = 0;
  };

  // Calls `parse` unless its result is kept. Failures are not kept, and nor is anything once the cache is full.
  Parsed find_or_parse(const Key& key, const std::function<Parsed()>& parse);

 private:
  struct Entry {
    std::mutex mutex;  // Makes other threads wait for the one that parses.
    Parsed parsed;
  };

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  std::size_t bytes_kept_ = 0;
};

}  // namespace podsim
