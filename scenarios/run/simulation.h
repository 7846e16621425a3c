#pragma once

#include <memory>
#include <string>

#include "scenarios/input/scenario_file.h"
#include "scenarios/run/experiment.h"

namespace podsim {

// Begins each comment that gives an input file's fingerprint.
inline constexpr std::string_view kInputComment = "# input ";

// One scenario, from its file to its results. Every InputError that it throws has its place.
class Simulation {
 public:
  // Reads the scenario's files, and checks all that can be checked without running it.
  explicit Simulation(const ScenarioFile& file);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  // Throws an InputError if a file written there would replace one that the scenario names.
  void check_output(const std::filesystem::path& path) const;

  RunResult run(bool with_file, const Watch& watch = {}) const;

  // With every default filled in.
  const Scenario& scenario() const { return scenario_; }

  // That scenario as YAML, followed by the fingerprints of its files in comments.
  std::string resolved_yaml(bool absolute_paths) const;

  const Pod& pod() const { return *pod_; }
  const InputFiles::Fingerprints& inputs() const { return files_.fingerprints(); }
  const Warnings& warnings() const { return warnings_; }

  // The workload as a program that runs to the same result on the same system.
  Program program() const;

 private:
  void prepare();

  Document document_;
  Scenario scenario_;
  InputFiles files_;
  Warnings warnings_;
  std::unique_ptr<Pod> pod_;
  std::unique_ptr<Experiment> experiment_;
};

}  // namespace podsim
