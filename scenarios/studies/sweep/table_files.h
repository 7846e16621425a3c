#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "analysis/storage/outputs.h"
#include "scenarios/studies/sweep/results_table.h"

namespace podsim {

// results.h5 and results.csv in a sweep's folder. To change a file of those names that is not podsim's is an
// InputError. The folder's hidden `.podsim-sweep` says which sweep was started there last, and how many tables it has
// been given.
class TableFiles {
 public:
  // `sweep` is equal for the shards of one sweep.
  TableFiles(std::filesystem::path folder, std::uint64_t sweep, std::shared_ptr<const InputLog> inputs);

  // How many tables had been written when this process began.
  int round() const { return found_.round; }
  // Whether the folder then had a table, and it was this sweep's.
  bool was_finished() const { return had_table_ && found_.sweep == sweep_; }

  // Takes the folder over, and renames an earlier table so that nobody takes it for that of the sweep under way.
  void begin() const;
  // Leaves the table and the folder's owner as `begin` found them.
  void undo_begin() const;
  bool earlier_has_valid_point() const;

  // It also removes the earlier table. Throws an InputError if another sweep has taken the folder over.
  void write(const ResultsTable& table) const;

 private:
  struct Mark {
    std::uint64_t sweep = 0;
    int round = 0;
  };

  Mark read_mark() const;
  void write_mark(Mark mark) const;
  Outputs claim_table() const;

  std::filesystem::path folder_;
  std::uint64_t sweep_;
  std::shared_ptr<const InputLog> inputs_;
  Mark found_;
  bool had_table_;
};

}  // namespace podsim
