#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/base/notices.h"
#include "models/pod/options.pb.h"
#include "models/pod/prepare/folded_communicators.h"
#include "models/pod/prepare/folded_traffic.h"
#include "models/pod/prepare/program_classes.h"
#include "models/pod/result/run_subject.h"

namespace podsim {

// Ops that are issued and have not ended, over all classes of devices.
inline constexpr int kMostOpsUnderWay = 20'000'000;
[[noreturn]] void refuse_ops_under_way(const std::string& field);

// A program on a pod, ready to run: resolved, routed, and reduced to one device and one link of each class.
struct FoldedPlan {
  // Errors name fields of the program, which must outlive this, as must the pod and the placement.
  FoldedPlan(const Pod& pod, const Placement& placement, const Program& source, const RunOptions& options,
             Notices& notices)
      : FoldedPlan(pod, placement, source, {}, options, notices) {}

  // Runs the jobs at once, if there are any, in place of `source`.
  FoldedPlan(const Pod& pod, const Placement& placement, const Program& source, std::span<const PlacedJob> jobs,
             const RunOptions& options, Notices& notices);
  FoldedPlan(const FoldedPlan&) = delete;
  FoldedPlan& operator=(const FoldedPlan&) = delete;

  // The ops that a class of devices runs, in order.
  const std::vector<OpId>& op_list(DeviceClassId id) const {
    return program_classes.op_list(folding.devices.built_representative(id));
  }

  // Those of a job, or else all, in order.
  std::vector<DeviceClassId> device_classes_of(std::optional<int> job) const;

  // What analysis is told of it. The result refers to the plan.
  RunSubject subject() const;

  const Pod& pod;
  const Placement& placement;
  const Program& source;
  std::span<const PlacedJob> jobs;
  RunOptions options;
  std::set<std::string> algorithm_names;  // Phase lists point into it.
  ResolvedProgram program;
  ProgramClasses program_classes;
  Folding folding;
  FoldedCommunicators communicators;
  FoldedTraffic traffic;
  double executions = 0;  // Of all ops on all classes of devices.
};

}  // namespace podsim
