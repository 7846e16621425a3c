#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/base/errors.h"
#include "engine/sim/time.h"

namespace podsim {

// One row of a table, with its cells in the order of the columns that were asked for.
class TableRow {
 public:
  int line() const { return line_; }

  // Each refuses an empty or negative cell, at its place.
  std::int64_t count(std::size_t column, std::int64_t most) const;
  std::int64_t bytes(std::size_t column) const;
  Duration instant(std::size_t column) const;  // In seconds; the unit may be left out.

  InputError error(std::size_t column, const std::string& problem, std::string hint) const;

 private:
  friend void read_table(std::string_view, const std::string&, const std::vector<std::string>&,
                         const std::function<void(const TableRow&)>&);

  struct Cell {
    std::string text;
    int column = 1;
  };

  template <typename Parse>
  auto number(std::size_t column, Parse parse) const;

  const std::string* file_ = nullptr;
  const std::vector<std::string>* names_ = nullptr;
  std::vector<std::size_t> positions_;  // Of each column asked for, among the cells.
  std::vector<Cell> cells_;
  int line_ = 0;
  bool has_decimal_commas_ = false;
};

// Reads CSV as spreadsheets save it: commas, semicolons, tabs or bars; quotes; any order and letter case of the
// columns, and others beside them; a title above the header; blank rows and # comments.
void read_table(std::string_view text, const std::string& file, const std::vector<std::string>& columns,
                const std::function<void(const TableRow&)>& visit);

}  // namespace podsim
