#pragma once

#include <vector>

#include "models/workloads/transformer/transformer.pb.h"
#include "topology/placement/placement.h"

namespace podsim::serving {

// Groups the devices into replicas, ranks and rows. Each position of `data` is a replica, and each position of the
// other axes that split the batch is a rank of attention's data parallelism. A row is one pipeline stage of one
// replica.
class ReplicaLayout {
 public:
  ReplicaLayout(const Placement& placement, int devices, const ModelChoice& choice);

  int replicas() const { return replicas_; }
  int stages() const { return stages_; }
  int ranks() const { return ranks_; }
  int rows() const { return replicas_ * stages_; }
  int row_of(int replica, int stage) const { return replica * stages_ + stage; }

  // Devices at the same place in two such lists hold the same part of the model.
  const std::vector<DeviceId>& devices_of_rank(int replica, int rank) const {
    return by_rank_[replica * ranks_ + rank];
  }
  const std::vector<DeviceId>& devices_of_row(int row) const { return by_row_[row]; }

 private:
  int replicas_;
  int stages_;
  int ranks_ = 1;
  std::vector<std::vector<DeviceId>> by_rank_;
  std::vector<std::vector<DeviceId>> by_row_;
};

}  // namespace podsim::serving
