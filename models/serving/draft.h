#pragma once

#include "models/workloads/transformer/transformer.pb.h"

namespace podsim::serving {

// The model that drafts tokens in speculative decoding.
struct Draft {
  Architecture model;
  ModelChoice choice;
};

}  // namespace podsim::serving
