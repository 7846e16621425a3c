#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace podsim {

// A stored scenario ends in comments with the fingerprints of the files that its run read.
inline constexpr std::string_view kInputComment = "# input ";
inline constexpr std::string_view kScenarioFileComment = "# scenario file: ";

// The files that a piece of work has read or looked for. Many threads may add to it.
class InputLog {
 public:
  struct Entry {
    std::string name;         // As the scenario has it.
    std::string fingerprint;  // Of what was found there first.

    bool operator==(const Entry&) const = default;
  };

  // `recorded` holds the fingerprints of an earlier run's inputs, whose places are unknown.
  explicit InputLog(std::string recorded = "") : recorded_(std::move(recorded)) {}

  const std::string& recorded() const { return recorded_; }

  void add(const std::filesystem::path& path, const Entry& entry = {}) {
    const std::lock_guard lock(mutex_);
    entries_.try_emplace(path, entry);
  }

  std::map<std::filesystem::path, Entry> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }

 private:
  std::string recorded_;
  mutable std::mutex mutex_;
  std::map<std::filesystem::path, Entry> entries_;
};

}  // namespace podsim
