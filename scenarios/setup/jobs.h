#pragma once

#include <memory>
#include <string>

#include "models/pod/pod.h"
#include "scenarios/setup/scenario_draft.h"
#include "topology/placement/placement.h"

namespace podsim {

// The chips of one of several jobs.
struct JobSite {
  Allotment part;
  std::unique_ptr<const Pod> pod;  // Those chips as a healthy system of their own, for the job's front end.
};

// The job's `slices` and `box`. A job that serves gets a stack that has a server. Errors name fields of the job.
JobSite site_of(const Job& job, const Pod& system, bool serves);

// Gives each job its chips, and its name if it has none. No chip may be given twice. Errors name fields of `workload`.
std::vector<JobSite> allot_chips(Workload& workload, const Pod& system);

// The scenario of each job, as its front end sees it.
class JobDrafts {
 public:
  explicit JobDrafts(const ScenarioDraft& whole);
  ScenarioDraft of(const Job& job, int index) const;

 private:
  ScenarioDraft shared_;
  Document written_;
};

inline std::string job_field(int job) { return "workload.jobs[" + std::to_string(job) + "]"; }

}  // namespace podsim
