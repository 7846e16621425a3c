#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <variant>

#include "models/pod/run/watch.h"
#include "scenarios/studies/isolated.h"
#include "scenarios/studies/sweep/model_fingerprint.h"
#include "scenarios/studies/sweep/results_table.h"
#include "scenarios/studies/sweep/shard.h"

namespace podsim {

struct SweepRequest {
  std::filesystem::path folder;
  Shard shard;
  int threads = 1;
  bool timelines = false;
  std::string build = model_fingerprint();  // Points that another build made are run again.
  IsolatedWork::Where where = IsolatedWork::Where::kThisProcess;
};

// What other shards have yet to do.
struct Unfinished {
  int points = 0;
  int retries = 0;  // Those of the points that failed in an earlier sweep.
  std::set<int> shards;
  bool keeps_table = false;  // That of the earlier sweep, since this shard had nothing to do.
};

// Runs the shard's points that the folder lacks, each into a file of its own, so that nothing needs a lock. If every
// point of every shard is then there, it writes and returns the table. Until then the folder has none.
std::variant<ResultsTable, Unfinished> run_sweep(const SweepGrid& grid, const SweepRequest& request,
                                                 const Progress& progress);

}  // namespace podsim
