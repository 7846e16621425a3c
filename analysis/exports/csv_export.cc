#include "analysis/exports/csv_export.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "analysis/storage/output_folder.h"
#include "analysis/text/csv.h"
#include "analysis/text/scalars.h"
#include "analysis/timeline/timeline.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using Array = Hdf5Reader::Array;
using Cells = std::vector<std::string>;
using Table = std::vector<const Array*>;

template <typename T, typename Format>
Cells formatted(const std::vector<T>& values, Format format) {
  Cells cells(values.size());
  std::transform(values.begin(), values.end(), cells.begin(), format);
  return cells;
}

class TableWriter {
 public:
  explicit TableWriter(const Hdf5Reader& file) : file_(file) {
    if (file.is(kTimelineFormat)) op_names_ = formatted(file.read<std::string>("ops/name"), csv_text);
  }

  Spool write(const Table& table) const {
    const Array& first = *table.front();
    const bool is_matrix = first.dimensions.size() == 2;
    const Array& rows = file_.array(first.dimensions.front());
    const Cells inner = is_matrix ? cells(file_.array(first.dimensions[1]), 0, SIZE_MAX) : Cells(1);
    Cells header;
    for (const std::string& dimension : first.dimensions) header.push_back(csv_text(file_.array(dimension).name));
    for (const Array* array : table) header.push_back(csv_text(array->name) + (names_ops(*array) ? ",op_name" : ""));

    Spool text(join(header, ",") + "\n");
    const std::size_t band = Hdf5Reader::rows_in_band(inner.size() * table.size());
    for (std::size_t top = 0; top < first.sides[0]; top += band) {
      const Cells outer = cells(rows, top, band);
      std::vector<Cells> columns;
      for (const Array* array : table) columns.push_back(cells(*array, top, band));
      std::string lines;
      for (std::size_t i = 0; i < columns.front().size(); ++i) {
        lines += outer[i / inner.size()];
        if (is_matrix) lines.append(",").append(inner[i % inner.size()]);
        for (const Cells& column : columns) lines.append(",").append(column[i]);
        lines += '\n';
      }
      text.append(lines);
    }
    return text;
  }

 private:
  bool names_ops(const Array& array) const {
    return file_.is(kTimelineFormat) && array.name == "op" && array.type == Array::Type::kInteger;
  }

  Cells cells(const Array& array, std::size_t top, std::size_t rows) const {
    if (array.type == Array::Type::kText) return formatted(file_.read<std::string>(array.path(), top, rows), csv_text);
    if (array.type != Array::Type::kInteger) {
      return formatted(file_.read<double>(array.path(), top, rows), [&](double value) {
        if (std::isnan(value)) return std::string();
        return array.type == Array::Type::kFloat ? fmt::format("{}", static_cast<float>(value))
                                                 : fmt::format("{}", value);
      });
    }
    const bool is_op = names_ops(array);
    return formatted(file_.read<std::int64_t>(array.path(), top, rows), [&](std::int64_t value) {
      if (!is_op && array.codes.empty()) return std::to_string(value);
      if (value < 0 || value >= std::ssize(is_op ? op_names_ : array.codes)) throw file_.damaged(array.path());
      return is_op ? fmt::format("{},{}", value, op_names_[value]) : csv_text(array.codes[value]);
    });
  }

  const Hdf5Reader& file_;
  Cells op_names_;
};

std::vector<Table> tables_of(const Hdf5Reader& file) {
  std::vector<Table> tables;
  for (const Array& array : file.arrays()) {
    if (array.dimensions.empty()) continue;
    if (array.dimensions.size() != array.sides.size() || array.sides.size() > 2) throw file.damaged(array.path());
    const auto own = std::find_if(tables.begin(), tables.end(),
                                  [&](const Table& table) { return table[0]->dimensions == array.dimensions; });
    (own == tables.end() ? tables.emplace_back() : *own).push_back(&array);
  }
  return tables;
}

std::string name_of(const Table& table, const std::vector<Table>& all, const Hdf5Reader& file) {
  const Array& first = *table.front();
  std::string name = first.group.empty() ? "results" : first.group;
  if (std::count_if(all.begin(), all.end(), [&](const Table& other) { return other[0]->group == first.group; }) > 1)
    name = file.array(first.dimensions.back()).name + (first.sides.size() == 2 ? "_" + name : "s");
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name + ".csv";
}

std::string summary_table(const Summary& summary) {
  std::string text = "name,value\n";
  for_each_scalar(summary, [&](const std::string& name, const std::string& value, std::optional<double> number) {
    text += fmt::format("{},{}\n", name, number ? value : csv_text(value));
  });
  for (const Notice& notice : summary.notices())
    text += fmt::format("{},{}\n", csv_text(notice.level()), csv_text(notice.text()));
  return text;
}

}  // namespace

std::vector<std::string> export_csv(const Hdf5Reader& file, const std::filesystem::path& folder, Outputs outputs) {
  FileSet set{"tables"};
  if (!file.is(kSweepFormat)) set.files.emplace_back("summary.csv", Spool(summary_table(read_summary(file))));
  const TableWriter writer(file);
  const std::vector<Table> tables = tables_of(file);
  for (const Table& table : tables) set.files.emplace_back(name_of(table, tables, file), writer.write(table));
  std::vector<std::string> names;
  names.reserve(set.files.size());
  for (const auto& [name, content] : set.files) names.push_back(name);
  write_folder(folder, std::move(set), std::move(outputs));
  return names;
}

}  // namespace podsim
