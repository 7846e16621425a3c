#pragma once

#include <string>
#include <vector>

#include "analysis/storage/hdf5_writer.h"
#include "analysis/summary/summary.pb.h"
#include "analysis/timeline/timeline.pb.h"
#include "analysis/timeline/usage_bins.h"
#include "engine/base/notices.h"
#include "models/serving/serve.h"

namespace podsim {

// Keeps the usage, queues and steps of a serving run, within the options' bounds, and writes its file.
class ServingRecorder final : public serving::Observer {
 public:
  // The deployment must outlive it. Errors name fields of the options.
  ServingRecorder(const serving::Deployment& deployment, const TimelineOptions& options);

  void stage_works(Duration now, int row, const serving::StepCost& cost) override;
  void replica_holds(Duration now, int replica, const serving::ReplicaState& state) override;
  void step_ended(const serving::StepRecord& step) override;

  void finish(Duration end, Notices& notices);
  Spool build_file(const serving::Record& record, const Summary& summary, const std::string& scenario) const;

 private:
  Duration within_window(Duration now) const;
  void write_requests(const serving::Record& record, Hdf5Writer& file) const;
  void write_usage(Duration end, Hdf5Writer& file) const;
  void write_steps(Hdf5Writer& file) const;
  void write_target(Hdf5Writer& file) const;

  const serving::Deployment& deployment_;
  const serving::ReplicaLayout& layout_;
  Duration from_;
  Duration to_;
  std::size_t most_steps_;
  UsageBins usage_;
  std::vector<serving::StepRecord> steps_;
  std::int64_t steps_left_out_ = 0;
};

}  // namespace podsim
