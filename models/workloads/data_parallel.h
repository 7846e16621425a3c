#pragma once

#include "models/program/program.pb.h"

namespace podsim {

// Copies of a program, each on `devices` consecutive ranks.
struct Replication {
  int devices;
  int replicas;
};

// Repeats each collective's groups and pairs in every replica.
void replicate(Program& program, const Replication& replication);

// Ends the step with an all-reduce between the replicas, and notes that among the program's assumptions. `field` is
// where the user can give the size.
void add_gradient_all_reduce(Program& program, const Replication& replication, double bytes, std::string_view field);

}  // namespace podsim
