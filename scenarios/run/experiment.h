#pragma once

#include <memory>
#include <string>

#include "analysis/storage/spool.h"
#include "analysis/summary/summary.pb.h"
#include "models/pod/run/executor.h"
#include "scenarios/input/document.h"
#include "scenarios/input/files.h"
#include "scenarios/scenario.pb.h"

namespace podsim {

struct RunResult {
  Summary summary;
  Spool file;  // An HDF5 file, if one was asked for.
};

// What an experiment is set up from. It outlives the experiment, which may fill in the scenario's defaults.
struct Setting {
  Scenario& scenario;
  const Document& document;
  const Pod& pod;
  InputFiles& files;
  Warnings& warnings;
};

// A workload that is ready to run: one program, a stream of requests, or a pod's life.
// Errors name fields of the scenario.
class Experiment {
 public:
  virtual ~Experiment() = default;

  // With `scenario_text`, the result has a file, which holds that text.
  virtual RunResult run(const std::string* scenario_text, const Watch& watch) const = 0;

  // Null unless the workload is one program.
  virtual const Program* program() const { return nullptr; }
};

std::unique_ptr<Experiment> prepare_program(const Setting& setting);
std::unique_ptr<Experiment> prepare_serving(const Setting& setting);
std::unique_ptr<Experiment> prepare_fleet(const Setting& setting);

}  // namespace podsim
