#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary/ranges.h"
#include "engine/base/notices.h"
#include "scenarios/setup/scenario_draft.h"
#include "scenarios/studies/calibration/calibration.pb.h"
#include "scenarios/studies/calibration/profile_rows.h"

namespace podsim {

// The measured runs of one chip that a file lists, and what podsim predicts for them.
class Measurements {
 public:
  // A `text` stands in for the file, which then need not exist.
  Measurements(const std::filesystem::path& path, int threads, const std::optional<std::string>& text = std::nullopt);

  // A run is one row, and a profile has one for each kind of op.
  int size() const { return static_cast<int>(rows_.size()); }
  double measured_s(int index) const { return rows_[index].measured_s; }
  const std::string& group(int index) const { return input_.measurements(rows_[index].entry).group(); }
  const std::string& op(int index) const { return rows_[index].op; }

  int entry(int index) const { return rows_[index].entry; }

  // The rows of each entry in the file share a weight of 1, by their times.
  double share(int index) const { return rows_[index].share; }

  std::shared_ptr<const InputLog> inputs() const { return inputs_; }
  const Notices& notices() const { return notices_; }

  // Without the scenarios' overrides.
  const Chip& chip() const { return chip_; }
  const ChipFile& chip_file() const { return chip_file_; }

  // The chip's own constants, with those that the file gives in their place.
  const Calibration& start() const { return start_; }
  std::vector<std::string> kept() const { return {input_.keep().begin(), input_.keep().end()}; }

  // Many threads may call this. Results are remembered, since the folds of a cross-validation all begin alike.
  double predicted_s(int index, const Calibration& constants) const;

  // What the time of an entry in the file is spent on. A profile is a whole model's.
  PartShares parts_of_entry(int entry, const Calibration& constants) const;

 private:
  struct Runs {
    ScenarioDraft scenario;
    std::optional<ScenarioDraft> minus;
    std::unique_ptr<ProfileRows> profile;
  };
  struct Row {
    int entry;
    double measured_s;
    double share = 1;
    std::string op;
    std::size_t in_profile = 0;
  };

  const Document& written(int index, const char* field) const;
  void check_kept_names() const;
  void add_rows(int entry);
  void choose_chip(int threads);

  Document document_;
  std::shared_ptr<InputLog> inputs_ = std::make_shared<InputLog>();
  Notices notices_;
  CalibrationInput input_;
  std::vector<Runs> runs_;  // Of each entry.
  std::vector<Row> rows_;
  Chip chip_;
  ChipFile chip_file_;
  Calibration start_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int, std::string>, double> predictions_;
};

}  // namespace podsim
