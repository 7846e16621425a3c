#include "scenarios/studies/sweep/table_files.h"

#include <fmt/format.h>

#include <array>
#include <fstream>

#include "analysis/storage/file_swap.h"
#include "analysis/storage/fingerprint.h"
#include "analysis/storage/hdf5_reader.h"

namespace podsim {
namespace {

// In this order, so that results.csv never exists without the results.h5 that is_own_table() checks it against.
constexpr std::array kTableNames = {"results.h5", "results.csv"};
constexpr const char* kMarkName = ".podsim-sweep";

// The CSV file is podsim's if it says just what the HDF5 file beside it does.
bool is_own_table(const std::filesystem::path& path) {
  try {
    const Hdf5Reader file(path.parent_path() / kTableNames[0]);
    if (!file.is(kSweepFormat)) return false;
    if (path.filename() == kTableNames[0]) return file.is_as_written();
    return fingerprint_of_file(path) == fingerprint_of(ResultsTable(file).csv());
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

TableFiles::TableFiles(std::filesystem::path folder, std::uint64_t sweep, std::shared_ptr<const InputLog> inputs)
    : folder_(std::move(folder)), sweep_(sweep), inputs_(std::move(inputs)), found_(read_mark()) {
  std::error_code ignored;
  had_table_ = std::filesystem::exists(folder_ / kTableNames[0], ignored);
}

TableFiles::Mark TableFiles::read_mark() const {
  Mark mark;
  std::ifstream(folder_ / kMarkName) >> mark.sweep >> mark.round;
  return mark;
}

// By a rename of its own, so that no other shard ever finds the file missing.
void TableFiles::write_mark(Mark mark) const {
  Outputs outputs;
  outputs.claim(folder_ / kMarkName, Outputs::ours_by_name());
  outputs.put(folder_ / kMarkName, fmt::format("{} {}\n", mark.sweep, mark.round));
  outputs.commit();
}

Outputs TableFiles::claim_table() const {
  Outputs outputs(inputs_);
  for (const char* name : kTableNames) {
    outputs.claim(folder_ / name, {{is_own_table, "choose another folder, or move that file away"}});
    outputs.claim(aside_of(folder_ / name), Outputs::ours_by_name());
  }
  return outputs;
}

void TableFiles::begin() const {
  Outputs outputs = claim_table();
  if (found_.sweep != sweep_) write_mark({sweep_, found_.round});
  for (const char* name : kTableNames) outputs.set_aside(folder_ / name);
  outputs.commit();
}

void TableFiles::undo_begin() const {
  if (read_mark().sweep != sweep_) return;
  write_mark(found_);
  if (!had_table_) return;
  std::error_code ignored;
  for (const char* name : kTableNames)
    std::filesystem::rename(aside_of(folder_ / name), target_of(folder_ / name), ignored);
}

bool TableFiles::earlier_has_valid_point() const {
  try {
    return ResultsTable(Hdf5Reader(aside_of(folder_ / kTableNames[0]))).has_valid_point();
  } catch (const InputError&) {
    return false;
  }
}

void TableFiles::write(const ResultsTable& table) const {
  Outputs outputs = claim_table();
  outputs.put(folder_ / kTableNames[0], table.hdf5());
  outputs.put(folder_ / kTableNames[1], table.csv());
  for (const char* name : kTableNames) outputs.discard(aside_of(folder_ / name));
  if (const std::uint64_t owner = read_mark().sweep; owner != 0 && owner != sweep_) {
    throw InputError(SourceLocation{folder_.string(), 0},
                     "another sweep has been started in this folder, so this one writes no table",
                     "give each sweep a folder of its own, or run this one again, which keeps its points");
  }
  outputs.commit();
  if (read_mark().sweep == sweep_) write_mark({sweep_, found_.round + 1});
}

}  // namespace podsim
