#pragma once

#include <algorithm>
#include <cmath>

#include "analysis/storage/hdf5_reader.h"

namespace podsim {

// The columns of one group, which all have its dimension's length. Values out of range mean a damaged file.
class StoredTable {
 public:
  StoredTable(const Hdf5Reader& file, const std::string& group, const std::string& dimension)
      : file_(file), prefix_(group + "/"), sides_(file.array(prefix_ + dimension).sides) {
    if (sides_.size() != 1) throw file.damaged(prefix_ + dimension);
  }

  std::size_t size() const { return sides_[0]; }
  bool has(const char* name) const { return file_.has(prefix_ + name); }

  template <typename T>
  std::vector<T> any(const char* name) const {
    if (file_.array(prefix_ + name).sides != sides_) throw file_.damaged(prefix_ + name);
    return file_.read<T>(prefix_ + name);
  }

  template <typename T>
  std::vector<T> between(const char* name, double least, double past) const {
    std::vector<T> values = any<T>(name);
    const auto is_sound = [&](T value) {
      return static_cast<double>(value) >= least && static_cast<double>(value) < past;
    };
    if (!std::all_of(values.begin(), values.end(), is_sound)) throw file_.damaged(prefix_ + name);
    return values;
  }

  std::vector<std::string> texts(const char* name) const { return any<std::string>(name); }
  std::vector<double> amounts(const char* name) const { return between<double>(name, 0, HUGE_VAL); }
  std::vector<int> indices(const char* name, std::size_t count, int least = 0) const {
    return between<int>(name, least, static_cast<double>(count));
  }

 private:
  const Hdf5Reader& file_;
  std::string prefix_;
  std::vector<std::size_t> sides_;
};

}  // namespace podsim
