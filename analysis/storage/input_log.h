#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>

namespace podsim {

// The files that a piece of work has read or looked for. Many threads may add to it.
class InputLog {
 public:
  struct Entry {
    std::string name;         // As the scenario has it.
    std::string fingerprint;  // Of what was found there first.

    bool operator==(const Entry&) const = default;
  };

  void add(const std::filesystem::path& path, const Entry& entry = {}) {
    const std::lock_guard lock(mutex_);
    entries_.try_emplace(path, entry);
  }

  std::map<std::filesystem::path, Entry> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::filesystem::path, Entry> entries_;
};

}  // namespace podsim
