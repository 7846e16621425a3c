#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/storage/input_log.h"
#include "analysis/storage/spool.h"

namespace podsim {

// The files that one command writes. Every output goes through here, and so keeps to one rule:
//   - It replaces no input, and no other output of the command.
//   - If the user did not name it, it replaces only a file that podsim wrote.
//   - A read-only file stays, and a file that is replaced keeps its mode.
//   - The files appear whole and together, or not at all.
// To break the rule is an InputError. A failure of the disk is a MachineError.
class Outputs {
 public:
  // For a file whose name podsim chose: how to tell that podsim wrote the one that is there, and a hint if it did not.
  struct Unnamed {
    std::function<bool(const std::filesystem::path&)> is_ours;
    std::string hint;
  };
  // For a name that only podsim would give a file, such as a hash.
  static Unnamed ours_by_name();

  explicit Outputs(std::shared_ptr<const InputLog> inputs = std::make_shared<InputLog>())
      : inputs_(std::move(inputs)) {}

  // Announces a file, so that long work is refused before it begins.
  void claim(const std::filesystem::path& path, std::optional<Unnamed> unnamed = {});
  // Checks the claims again, since more inputs may have been read.
  void check();
  bool is_input(const std::filesystem::path& path) const;

  // Each says what becomes of a claimed file. One that gets neither stays as it is.
  void put(const std::filesystem::path& path, Spool content);
  void put(const std::filesystem::path& path, std::string content) { put(path, Spool(std::move(content))); }
  void discard(const std::filesystem::path& path);
  // Renames it to `aside_of(path)`. A later file at `path` takes its mode.
  void set_aside(const std::filesystem::path& path);

  // Removes the old files in the reverse order of their claims, and then moves the new ones in, first claim first.
  void commit();

 private:
  using Identity =
      std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;  // Inode, size and time of change.

  struct File {
    std::filesystem::path path;
    std::optional<Unnamed> unnamed;
    std::optional<Identity> found_ours;
    std::optional<Spool> content;
    bool is_discarded = false;
    bool is_set_aside = false;
  };

  File& claimed(const std::filesystem::path& path);
  void check(File& file) const;
  static bool is_foreign(File& file, const Unnamed& unnamed);

  std::shared_ptr<const InputLog> inputs_;
  std::vector<File> files_;
};

// With its parents.
void create_folder(const std::filesystem::path& path);

}  // namespace podsim
