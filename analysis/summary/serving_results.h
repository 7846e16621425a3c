#pragma once

#include <string>

#include "analysis/storage/spool.h"
#include "analysis/summary/summary.pb.h"
#include "models/serving/serve.h"

namespace podsim {

Summary summarize_serving(const Pod& pod, const ServingOutcome& outcome, double parameters, const Billing& billing,
                          Warnings& warnings);

// The bytes of an HDF5 file with each request's times.
Spool build_serving_file(const ServingOutcome& outcome, const Summary& summary, const std::string& scenario);

}  // namespace podsim
