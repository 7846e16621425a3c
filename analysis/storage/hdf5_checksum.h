#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>

#include "analysis/storage/fingerprint.h"

namespace podsim::hdf5 {

// The text attributes that podsim writes. Those that a user adds are no part of a checksum.
inline constexpr std::array kTextAttributes = {"format", "podsim_version", "scenario",
                                               "units",  "long_name",      "flag_meanings"};
inline constexpr const char* kChecksumAttribute = "TEXT_CRC32";

// A CRC-32 of one object's strings, which HDF5 keeps in a heap without a checksum. docs/timeline.md defines it.
class TextChecksum {
 public:
  // Each string value, and then the path of each dimension.
  void add(const std::string& text) { crc_ = crc_with(crc_, text); }
  void set_attribute(const std::string& name, const std::string& text) { attributes_[name] = text; }

  std::int64_t value() const {
    std::uint32_t crc = crc_;
    for (const char* name : kTextAttributes)
      crc = crc_with(crc, attributes_.contains(name) ? attributes_.at(name) : "");
    return crc;
  }

 private:
  // HDF5 ends a text at its first NUL.
  static std::uint32_t crc_with(std::uint32_t crc, const std::string& text) {
    return crc32_after(crc, {text.c_str(), std::strlen(text.c_str()) + 1});
  }

  std::uint32_t crc_ = 0;
  std::map<std::string, std::string> attributes_;
};

}  // namespace podsim::hdf5
