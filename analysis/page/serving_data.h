#pragma once

#include "analysis/storage/hdf5_reader.h"
#include "analysis/text/json.h"

namespace podsim {

// The load, queues, caches and latencies of a serving run that took `run_s`, over time.
Json serving_data(const Hdf5Reader& file, double run_s);

}  // namespace podsim
