#pragma once

#include <functional>
#include <optional>

#include "engine/base/errors.h"
#include "models/pod/result/observer.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/pod_resources.h"

namespace podsim {

// A job's work that no list of ops can describe, as a server's. It acts on the engine that runs the programs.
class Guest {
 public:
  virtual ~Guest() = default;

  // It calls `advance` with the share of its work that is done, and last with 1. The observer may be null.
  virtual void start(PodResources& resources, RunObserver* observer, std::function<void(double)> advance) = 0;

  // Why it has not ended, if it has started and nothing more can happen.
  virtual std::optional<StuckError> standstill() const = 0;

  // Books its work on its devices, which the programs have left idle.
  virtual void add_work_to(RunRecord& record) const = 0;
};

}  // namespace podsim
