#pragma once

#include <filesystem>
#include <string>

#include "scenarios/studies/calibration/calibration.pb.h"

namespace podsim {

struct Calibrated {
  CalibrationReport report;
  std::string chip_file;  // YAML
};

// Fits one chip's sustained rates and launch costs to the measurements that a file lists.
Calibrated calibrate(const std::filesystem::path& path, bool cross_validate);

std::string format_calibration(const CalibrationReport& report);

}  // namespace podsim
