#include "scenarios/studies/sweep/table_files.h"

#include <array>

#include "analysis/storage/fingerprint.h"
#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/outputs.h"

namespace podsim {
namespace {

// In this order, so that results.csv is never there without the file that vouches for it.
constexpr std::array kTableNames = {"results.h5", "results.csv"};

std::filesystem::path aside(std::filesystem::path path) { return path += ".podsim-old"; }

// The CSV file is podsim's if it says just what the HDF5 file beside it does.
bool is_own_table(const std::filesystem::path& path) {
  try {
    const Hdf5Reader file(path.parent_path() / kTableNames[0]);
    return file.is(kSweepFormat) &&
           (path.filename() == kTableNames[0] || fingerprint_of_file(path) == fingerprint_of(ResultsTable(file).csv()));
  } catch (const InputError&) {
    return false;
  }
}

Outputs claim_table(const std::filesystem::path& folder, std::shared_ptr<const InputLog> inputs) {
  Outputs outputs(std::move(inputs));
  for (const char* name : kTableNames) {
    outputs.claim(folder / name, {{is_own_table, "choose another folder, or move that file away"}});
    outputs.claim(aside(folder / name), Outputs::ours_by_name());
  }
  return outputs;
}

}  // namespace

void set_table_aside(const std::filesystem::path& folder, std::shared_ptr<const InputLog> inputs) {
  Outputs outputs = claim_table(folder, std::move(inputs));
  for (const char* name : kTableNames) outputs.discard(folder / name, aside(folder / name));
  outputs.commit();
}

void write_table(const ResultsTable& table, const std::filesystem::path& folder,
                 std::shared_ptr<const InputLog> inputs) {
  Outputs outputs = claim_table(folder, std::move(inputs));
  outputs.put(folder / kTableNames[0], table.hdf5());
  outputs.put(folder / kTableNames[1], table.csv());
  for (const char* name : kTableNames) outputs.discard(aside(folder / name));
  outputs.commit();
}

}  // namespace podsim
