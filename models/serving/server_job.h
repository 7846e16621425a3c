#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "models/pod/run/guest.h"
#include "models/serving/serve.h"

namespace podsim::serving {

// The program of a server that is one of several jobs. It holds the server's memory, and waits for the server itself.
// With `goes_on`, later jobs of its devices do not wait for that.
Program hosting_program(const Deployment& deployment, const std::string& job, const std::string& label, bool goes_on);

// A server on the engine of a run of jobs. Its work is booked on each class of devices as their mean.
class ServerJob final : public Guest, Observer {
  using Loads = std::array<double, 3>;  // Of the MXU, the vector unit and HBM.
  struct RowWork {
    Loads busy_seconds{};
    std::array<double, kTimeCategories> seconds{};
  };

 public:
  // A recording of its run. Unless it transfers caches, that does not depend on the other jobs.
  struct Course {
    std::vector<std::pair<Duration, double>> progress;  // The share that is done by each time since its start.
    std::vector<RowWork> rows;
    Outcome outcome;
  };

  // The deployment must outlive it. Each `group` requests in a row count as done only together. With `reports_batches`,
  // a group instead runs up to the next request that `waits_for_earlier`.
  explicit ServerJob(Deployment& deployment, int group = 1, bool reports_batches = false);
  ~ServerJob() override;

  // Runs it with no other job, and keeps no request's own times.
  Course rehearse(const Pod& system, const Folding& folding, const std::function<void(double)>& progress);

  // Makes start() repeat a course, and simulate nothing.
  void repeat(std::shared_ptr<const Course> course) { repeated_ = std::move(course); }

  void start(PodResources& resources, RunObserver* observer, std::function<void(double)> advance) override;
  std::optional<StuckError> standstill() const override;
  void add_work_to(RunRecord& record) const override;

  const Outcome& outcome() const { return course().outcome; }

 private:
  class Replay;
  struct Row {
    std::map<DeviceClassId, double> shares;  // The share of each class's devices that is in this row.
    Loads loads{};
  };

  const Course& course() const { return repeated_ ? *repeated_ : own_; }
  void stage_works(Duration now, int row, const StepCost& cost) override;
  void replica_holds(Duration /*now*/, int /*replica*/, const ReplicaState& /*state*/) override {}
  void step_ended(const StepRecord& /*step*/) override {}
  void request_ended(int id);

  Deployment& deployment_;
  std::vector<int> group_of_;                // By request.
  std::vector<std::pair<int, int>> groups_;  // Each group's requests, and how many have ended.
  int done_ = 0;                             // The requests of whole groups.
  RunObserver* observer_ = nullptr;
  std::function<void(double)> advance_;
  Listeners listeners_;
  std::vector<Row> rows_;
  std::map<DeviceClassId, Loads> loads_;
  std::unique_ptr<Cluster> cluster_;
  Course own_;
  std::shared_ptr<const Course> repeated_;
  std::unique_ptr<Replay> replay_;
};

}  // namespace podsim::serving
