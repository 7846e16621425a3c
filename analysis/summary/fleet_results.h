#pragma once

#include <string>

#include "analysis/storage/spool.h"
#include "analysis/summary/summary.pb.h"
#include "models/fleet/fleet.h"

namespace podsim {

// The bytes of an HDF5 file with each seed's course over time, for both wirings.
Spool build_fleet_file(const FleetOutcome& outcome, const Summary& summary, const std::string& scenario);

}  // namespace podsim
