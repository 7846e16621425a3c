#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "analysis/storage/spool.h"
#include "scenarios/studies/sweep/grid.h"
#include "scenarios/studies/sweep/sweep.h"
#include "scenarios/studies/sweep/sweep.pb.h"

namespace podsim {

// The finished points in a sweep's folder: a record of each in points/, and its timeline in timelines/.
// Many threads may use it. It looks at each input file once, so a new one sees what has changed since.
class PointStore {
 public:
  // Creates the folders.
  PointStore(const SweepRequest& request, bool wants_best_mesh);

  // None unless it is whole, was made from the input files as they are now, and has the timeline that is asked for.
  std::optional<PointRecord> load(const SweepGrid::Point& point);
  // The input file that keeps the point's record from being loaded, if one does.
  std::optional<std::filesystem::path> changed_input(const SweepGrid::Point& point);

  // Removes the timelines that a table does not list. One that was edited or made read-only stays.
  void keep_only_timelines(const std::vector<std::string>& listed) const;

  // An earlier timeline of the point goes, whether or not there is a new one, unless it was edited.
  void save(const SweepGrid::Point& point, PointRecord record, std::optional<Spool> timeline = {}) const;

 private:
  std::string key_of(const SweepGrid::Point& point) const;
  std::filesystem::path record_path(const std::string& key) const;
  std::optional<PointRecord> read(const SweepGrid::Point& point) const;
  std::optional<std::filesystem::path> changed_input(const SweepGrid::Point& point, const PointRecord& record);

  const SweepRequest& request_;
  bool wants_best_mesh_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, bool> is_unchanged_;  // By an input's name and fingerprint.
};

}  // namespace podsim
