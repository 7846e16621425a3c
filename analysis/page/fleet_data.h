#pragma once

#include "analysis/storage/hdf5_reader.h"
#include "analysis/text/json.h"

namespace podsim {

// The course of a fleet with both wirings: first as the mean of all seeds, then for the first few seeds alone.
Json fleet_data(const Hdf5Reader& file, double horizon_s);

}  // namespace podsim
