#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "engine/base/errors.h"
#include "engine/sim/time.h"

namespace podsim {

// A column that goes by any of these names. Where a table has several of them, the earliest counts.
struct TableColumn {
  std::vector<std::string> names;
  bool is_optional = false;
};

// One row of a table, with its cells in the order of the columns that were asked for.
class TableRow {
 public:
  int line() const { return line_; }
  bool has(std::size_t column) const { return positions_[column] != kAbsent; }
  const std::string& name(std::size_t column) const { return names_[column]; }  // Which of its names the table uses.
  std::string_view text(std::size_t column) const;

  // Each refuses an empty or negative cell, at its place.
  std::int64_t count(std::size_t column, std::int64_t most) const;
  std::int64_t bytes(std::size_t column) const;
  double rate(std::size_t column) const;       // Bytes a second, with the unit.
  double seconds(std::size_t column) const;    // The unit may be left out.
  Duration instant(std::size_t column) const;  // The same, within the clock's limit.

  InputError error(std::size_t column, const std::string& problem, std::string hint) const;

 private:
  friend class TableReader;

  static constexpr std::size_t kAbsent = SIZE_MAX;

  struct Cell {
    std::string text;
    int column = 1;
  };

  template <typename Parse>
  auto number(std::size_t column, Parse parse) const;

  const std::string* file_ = nullptr;
  std::vector<std::string> names_;      // As this table calls the columns.
  std::vector<std::size_t> positions_;  // Of each column asked for, among the cells.
  std::vector<Cell> cells_;
  int line_ = 0;
  bool has_decimal_commas_ = false;
};

// Reads CSV as spreadsheets save it: commas, semicolons, tabs or bars; quotes; any order and letter case of the
// columns, and others beside them; a title above the header; blank rows and # comments. A table without rows is
// refused, and so is a stray quote that would join rows.
void read_table_with(std::string_view text, const std::string& file, const std::vector<TableColumn>& columns,
                     const std::function<void(const TableRow&)>& visit);

// The same for columns that each have one name, and must be there.
void read_table(std::string_view text, const std::string& file, const std::vector<std::string>& columns,
                const std::function<void(const TableRow&)>& visit);

}  // namespace podsim
