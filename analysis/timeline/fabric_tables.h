#pragma once

#include "analysis/storage/hdf5_writer.h"
#include "analysis/timeline/selection.h"

namespace podsim {

std::string fabric_name(const Fabric& fabric);  // Such as "twisted torus" or "Boardfly".

// The groups of a file that only some systems have. Each writes nothing where it would be empty.
void write_switches(const RunSubject& run, const Selection& shown, Hdf5Writer& file);  // After /links.
void write_dcn_rows(const RunSubject& run, const Selection& shown, Hdf5Writer& file);

// The faults that begin before `end`: as the scenario names them, and as the links and chips that they slow.
void write_faults(const Pod& pod, Duration end, Hdf5Writer& file);
void write_slowdowns(const RunSubject& run, const Selection& shown, Duration end, Hdf5Writer& file);

}  // namespace podsim
