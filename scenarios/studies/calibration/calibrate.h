#pragma once

#include <string>

#include "models/pod/run/watch.h"
#include "scenarios/studies/calibration/calibration.pb.h"
#include "scenarios/studies/calibration/measurements.h"

namespace podsim {

struct Calibrated {
  CalibrationReport report;
  std::string chip_file;  // YAML
};

// Fits one chip's sustained rates and launch costs to the measurements that a file lists. To cross-validate, it
// repeats the whole fit without each group, and predicts that group.
Calibrated calibrate(const Measurements& measurements, bool cross_validate, int threads, const Progress& progress);

std::string format_calibration(const CalibrationReport& report);

}  // namespace podsim
