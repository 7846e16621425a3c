#pragma once

#include "engine/sim/fair_share.h"
#include "engine/sim/time.h"

namespace podsim {

// Hears how busy each resource is. Time never falls between calls, and listening changes no result.
class UsageRecorder {
 public:
  virtual ~UsageRecorder() = default;

  // From `now` on, this share of the resource's nominal capacity is in use.
  virtual void set_load(Duration now, ResourceId resource, double load) = 0;
};

}  // namespace podsim
