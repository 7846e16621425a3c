#pragma once

#include <array>

namespace podsim {

// The root attributes of an HDF5 file. docs/timeline.md describes each format.
struct FileFormat {
  const char* name;
  int version;
};

inline constexpr FileFormat kTimelineFormat{"podsim-timeline", 1};
inline constexpr FileFormat kServingFormat{"podsim-serving", 1};
inline constexpr FileFormat kFleetFormat{"podsim-fleet", 1};
inline constexpr FileFormat kSweepFormat{"podsim-sweep", 1};
inline constexpr std::array kFileFormats = {kTimelineFormat, kServingFormat, kFleetFormat, kSweepFormat};

}  // namespace podsim
