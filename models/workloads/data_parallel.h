#pragma once

#include <string_view>

#include "engine/base/notices.h"
#include "models/chips/device_model.h"
#include "models/program/program.pb.h"

namespace podsim {

// Copies of a program, each on `devices` consecutive ranks.
struct Replication {
  int devices;
  int replicas;
};

// A step that was sharded before podsim saw it, with its replicas.
struct ShardedStep {
  Program program;
  int devices;  // Of one replica.
};

// Repeats the program's group sets, and each permute's pairs, in every replica.
void replicate(Program& program, const Replication& replication);

// By the name that JAX gives an op.
bool is_in_backward_pass(std::string_view scope);

struct Gradients {
  double bytes;            // On each device.
  std::string_view field;  // Where the user can give that.
};

// Sums the gradients between the replicas, with a warning. With `may_overlap`, they are
// summed in buckets as the backward pass makes them, at an even rate. Otherwise one all-reduce ends the step.
void add_gradient_all_reduce(Program& program, const Replication& replication, const Gradients& gradients,
                             const DeviceModel& device, bool may_overlap, Notices& notices);

}  // namespace podsim
