#pragma once

#include "analysis/storage/hdf5_reader.h"
#include "analysis/storage/spool.h"

namespace podsim {

// A native Perfetto trace of a serving run: a process for each replica, with its steps and counters, and one for the
// requests. An older file without steps gives only the requests.
Spool export_serving_trace(const Hdf5Reader& file);

}  // namespace podsim
