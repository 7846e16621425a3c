#pragma once

#include <filesystem>
#include <memory>

#include "analysis/storage/input_log.h"
#include "scenarios/studies/sweep/results_table.h"

// results.h5 and results.csv in a sweep's folder. Each throws an InputError if a file of those names is not podsim's.
namespace podsim {

// Renames the table of an earlier sweep, so that nobody takes it for that of the one under way.
void set_table_aside(const std::filesystem::path& folder, std::shared_ptr<const InputLog> inputs);

// It also removes a table that was set aside.
void write_table(const ResultsTable& table, const std::filesystem::path& folder,
                 std::shared_ptr<const InputLog> inputs);

}  // namespace podsim
