#pragma once

#include <memory>
#include <optional>
#include <string>

#include "analysis/summary.pb.h"
#include "models/pod/executor.h"
#include "scenarios/program_file.h"
#include "scenarios/scenario_file.h"

namespace podsim {

// One scenario, from its file to its results. Every InputError that it throws has its place.
class Simulation {
 public:
  struct Result {
    Summary summary;
    std::string timeline;  // The bytes of an HDF5 file, if one was asked for.
  };

  // Reads the scenario's files, and checks all that can be checked without running it.
  explicit Simulation(const ScenarioFile& file);

  Result run(bool with_timeline, const Progress& progress = {}) const;

  // With every default filled in.
  const Scenario& scenario() const { return scenario_; }

  // That scenario as YAML, followed by the fingerprints of its files in comments.
  std::string resolved_yaml(bool absolute_paths) const;

  const Pod& pod() const { return *pod_; }
  const Placement& placement() const { return *placement_; }
  const Warnings& warnings() const { return warnings_; }

  // The workload as a program that runs to the same result on the same system.
  Program program() const;

 private:
  void prepare();
  template <typename Body>
  auto blaming_workload(Body body) const;

  Document document_;
  Scenario scenario_;
  InputFiles files_;
  Warnings warnings_;
  std::unique_ptr<Pod> pod_;
  SourcedProgram lowered_;
  std::unique_ptr<Placement> placement_;
  std::unique_ptr<FoldedRun> folded_;
};

}  // namespace podsim
