#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "models/pod/placed_job.h"
#include "scenarios/setup/front_ends.h"
#include "scenarios/setup/jobs.h"
#include "scenarios/setup/scenario_draft.h"

namespace podsim {

// A scenario with its defaults filled in, its files read, its hardware built and its workload lowered.
// It never changes, so many threads may read it.
class ResolvedScenario {
 public:
  // Every InputError that it throws has its place.
  explicit ResolvedScenario(ScenarioDraft draft);

  // With every default filled in.
  const Scenario& scenario() const { return draft_.values(); }
  const Pod& pod() const { return *pod_; }
  std::vector<InputLog::Entry> inputs() const { return files_.fingerprints(); }
  InputFiles input_files() const { return draft_.input_files(); }
  const Notices& notices() const { return notices_; }

  // A fleet has no placement, and only a transformer or a served model has an architecture.
  const Placement& placement() const;
  const Architecture& model() const;

  // Null unless the workload is one program.
  const Program* program() const { return lowered_.program ? &lowered_.program->program : nullptr; }

  // Of reinforcement learning: what a step achieves, and what is known of it before it runs.
  const Yield& rl_yield() const { return rl_yield_; }
  const RlSummary& rl_summary() const { return rl_summary_; }

  // Empty unless the workload is several jobs, as reinforcement learning is.
  std::span<const PlacedJob> jobs() const { return jobs_; }
  const LoweredWorkload& lowered_job(int job) const { return lowered_jobs_[job]; }

  const LoweredWorkload& lowered() const { return lowered_; }

  // Empty unless a model is served.
  const Server& server() const { return lowered_.server; }
  const serving::Traffic& traffic() const { return lowered_.traffic; }

  // The scenario as YAML, followed by the fingerprints of its files in comments.
  enum class Paths : std::uint8_t { kAsWritten, kAbsolute };
  std::string yaml(Paths paths) const;

  // The workload as a program that runs to the same result on the same system. Throws an InputError if it is not one
  // program.
  Program standalone_program() const;

  // Runs `body`, whose errors name fields of the scenario, and places them.
  template <typename Body>
  decltype(auto) placing_errors(Body&& body) const {
    return draft_.placing_errors(body);
  }

  // Runs `body`, whose errors name ops of the program, and makes them name what the user wrote.
  template <typename Body>
  decltype(auto) blaming_workload(Body&& body) const {
    try {
      return body();
    } catch (InputError& error) {
      blame(error);
      throw;
    }
  }

 private:
  void resolve_system();
  bool translate_if_maxtext(ScenarioDraft& draft, const Pod& pod);
  LoweredWorkload resolve_workload(ScenarioDraft& draft, const Pod& pod, bool is_of_maxtext);
  void resolve_jobs();
  void resolve_rl();
  PlacedJob& place_job(const std::string& name, const std::vector<std::string>& after);
  void blame(InputError& error) const;

  ScenarioDraft draft_;
  InputFiles files_;
  Notices notices_;
  std::unique_ptr<const Pod> pod_;
  LoweredWorkload lowered_;
  std::vector<JobSite> job_sites_;
  std::vector<LoweredWorkload> lowered_jobs_;
  std::vector<PlacedJob> jobs_;
  Yield rl_yield_;
  RlSummary rl_summary_;
};

}  // namespace podsim
