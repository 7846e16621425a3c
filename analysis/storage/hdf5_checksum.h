#pragma once

#include <zlib.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>

namespace podsim::hdf5 {

// The text attributes that podsim writes. Those that a user adds are no part of a checksum.
inline constexpr std::array kTextAttributes = {"format", "podsim_version", "scenario",
                                               "units",  "long_name",      "flag_meanings"};
inline constexpr const char* kChecksumAttribute = "TEXT_CRC32";

// Of what one object keeps in HDF5's global heap, which has no checksum. docs/timeline.md gives the recipe.
class TextChecksum {
 public:
  // Each string value, and then the path of each dimension.
  void add(const std::string& text) { crc_ = crc_with(crc_, text); }
  void set_attribute(const std::string& name, const std::string& text) { attributes_[name] = text; }

  std::int64_t value() const {
    uLong crc = crc_;
    for (const char* name : kTextAttributes)
      crc = crc_with(crc, attributes_.contains(name) ? attributes_.at(name) : "");
    return static_cast<std::int64_t>(crc);
  }

 private:
  // HDF5 ends a text at its first NUL.
  static uLong crc_with(uLong crc, const std::string& text) {
    return crc32_z(crc, reinterpret_cast<const Bytef*>(text.c_str()), std::strlen(text.c_str()) + 1);
  }

  uLong crc_ = 0;
  std::map<std::string, std::string> attributes_;
};

}  // namespace podsim::hdf5
