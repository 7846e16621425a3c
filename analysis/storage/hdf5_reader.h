#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "analysis/storage/formats.h"
#include "engine/base/errors.h"

namespace podsim {

// Reads a file of one of podsim's formats. A missing, foreign, newer or damaged file is an InputError of one line.
class Hdf5Reader {
 public:
  struct Array {
    enum class Type : std::uint8_t { kInteger, kFloat, kDouble, kText };

    std::string group;  // Empty for the root.
    std::string name;
    Type type;
    std::vector<std::size_t> sides;
    std::vector<std::string> dimensions;  // Their paths; none for a scalar or a dimension itself.
    std::vector<std::string> codes;       // The meanings of 0, 1, 2, ...

    std::string path() const { return group.empty() ? name : group + "/" + name; }
  };

  explicit Hdf5Reader(const std::filesystem::path& path);
  ~Hdf5Reader();

  bool is(FileFormat format) const { return format_ == format.name; }
  const std::vector<Array>& arrays() const { return arrays_; }  // In the order that they were written.
  const Array& array(const std::string& path) const;
  bool has(const std::string& path) const;  // An older file lacks some arrays.

  double attribute(const std::string& path, const std::string& name) const;
  std::string text(const std::string& path) const;
  const std::string& scenario() const { return scenario_; }

  bool is_sealed() const { return is_sealed_; }  // Files from before podsim 0.3 are not.
  // Whether nobody has edited it. In a file without a seal, only an added dataset is noticed.
  bool is_as_written() const;

  // These change what is read from now on, and leave the file alone.
  void replace_scenario(std::string text) { scenario_ = std::move(text); }
  void replace_texts(const std::string& path, std::vector<std::string> texts) { texts_.at(path) = std::move(texts); }

  // T is int, int64, double or std::string. A matrix comes row by row.
  template <typename T>
  std::vector<T> read(const std::string& path, std::size_t first_row = 0, std::size_t most_rows = SIZE_MAX) const;

  // Calls `visit(index, values)` for each row of a matrix, and holds only a few at a time.
  template <typename Visit>
  void for_each_row(const std::string& path, Visit&& visit) const {
    const std::vector<std::size_t>& sides = array(path).sides;
    if (sides.size() != 2) throw damaged(path);
    const std::size_t band = rows_in_band(sides[1]);
    for (std::size_t first = 0; first < sides[0]; first += band) {
      const std::vector<double> values = read<double>(path, first, band);
      for (std::size_t row = 0; row < band && first + row < sides[0]; ++row)
        visit(first + row, values.data() + row * sides[1]);
    }
  }

  // How many rows of a matrix to read at once.
  static std::size_t rows_in_band(std::size_t columns);

  InputError error(const std::string& problem) const { return {SourceLocation{name_, 0}, problem, ""}; }
  InputError damaged(const std::string& part = "") const;

 private:
  struct State;

  std::string read_contents();
  void check_format();
  void list(const std::string& group);
  void check_dimensions() const;

  std::string name_;
  std::uintmax_t size_ = 0;
  std::string format_;
  std::string scenario_;
  bool is_sealed_ = false;
  std::vector<Array> arrays_;
  std::map<std::string, std::vector<std::string>> texts_;  // The values of each array of text.
  std::unique_ptr<State> state_;
};

template <>
std::vector<std::string> Hdf5Reader::read(const std::string& path, std::size_t first_row, std::size_t most_rows) const;

}  // namespace podsim
