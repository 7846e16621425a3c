#pragma once

#include <vector>

#include "models/serving/site.h"

namespace podsim::serving {

// The faults that are active at this instant, made permanent.
Layout faults_held_at(const Layout& layout, Duration time);

// A pod under permanent faults, and the state of its replicas.
struct Health {
  Health(const Site& site, const Layout& held);

  Pod pod;                     // With any fault, the whole system.
  std::vector<bool> is_alive;  // By replica. It dies with any of its chips, or when they cannot reach each other.
  std::vector<double> pace;    // By row: the share of its rate that the slowest chip has.
};

}  // namespace podsim::serving
