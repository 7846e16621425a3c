#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/pod/prepare/folded_plan.h"
#include "models/pod/result/run_record.h"
#include "models/pod/run/event_tag.h"

namespace podsim {

// How far each job has come, and the ops that wait for one.
class JobWaits {
 public:
  explicit JobWaits(const FoldedPlan& plan);

  // Whether the op may end at once. If not, advance() will return it.
  bool arrive(IssuedOpId issued, DeviceClassId device, OpId op);

  // A class of devices has ended the job's program. Returns whether it was the last.
  bool end_program(int job);

  // The ops that were waiting for this share of the job. Those of the job itself come first.
  std::vector<IssuedOpId> advance(int job, double share, Duration now);

  // When the job starts, once those that it follows have ended.
  Duration start_of(int job) const;

  // For a run that cannot go on: a line for each job that is waited for.
  std::vector<std::string> waits() const;

  void close(RunRecord& record) const;

 private:
  struct Job {
    int unfinished = 0;  // Classes of devices.
    double share = 0;
    std::optional<Duration> end;
    std::multimap<double, IssuedOpId> waiting;  // By the share that they wait for.
    std::vector<IssuedOpId> hosts;
    std::vector<int> follows;
  };

  const FoldedPlan& plan_;
  std::vector<Job> jobs_;
  std::map<std::pair<OpId, DeviceClassId>, std::int64_t> arrivals_;
};

}  // namespace podsim
