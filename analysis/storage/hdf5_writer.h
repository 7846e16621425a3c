#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "analysis/storage/formats.h"
#include "analysis/storage/spool.h"

namespace podsim {

// Builds an HDF5 file that netCDF tools open too: plain compressed arrays with a dimension scale on every
// axis, checksums, creation order tracked, and no timestamps. Paths are those of datasets, such as "usage/mxu".
class Hdf5Writer {
 public:
  static constexpr std::size_t kRowsInBand = 16;

  struct Notes {
    std::string units;
    std::string meaning;
    std::vector<std::string> codes;  // The meanings of 0, 1, 2, ...
  };

  // A large file is built on disk, and any other in memory.
  explicit Hdf5Writer(FileFormat format, bool is_large = false);
  ~Hdf5Writer();

  void add_group(const std::string& path);
  void set_attribute(const std::string& path, const std::string& name, const std::string& value);
  void set_attribute(const std::string& path, const std::string& name, double value);
  void set_attribute(const std::string& path, const std::string& name, std::int64_t value);
  void add_text(const std::string& path, const std::string& text);

  // A dimension whose values are 0, 1, 2, ..., or the given ids, or the given multiples of a step.
  void add_dimension(const std::string& path, std::size_t length, const std::function<int(std::size_t)>& id = {});
  void add_time_dimension(const std::string& path, std::size_t length, double first, double step);

  // An array over one or two dimensions. `value` is asked for each element once, within kRowsInBand rows at a time.
  // T is int8, int32, int64, float, double or std::string.
  template <typename T>
  void add_column(const std::string& path, const std::string& dimension, const Notes& notes,
                  const std::function<T(std::size_t)>& value);
  template <typename T>
  void add_matrix(const std::string& path, const std::string& rows, const std::string& columns, const Notes& notes,
                  const std::function<T(std::size_t, std::size_t)>& value);

  // The file's bytes.
  Spool finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace podsim
