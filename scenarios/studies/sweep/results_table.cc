#include "scenarios/studies/sweep/results_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/storage/hdf5_writer.h"
#include "analysis/summary/memory.h"
#include "analysis/summary/stored_notices.h"
#include "analysis/summary/summary_text.h"
#include "analysis/text/csv.h"
#include "analysis/text/scalars.h"
#include "analysis/text/text_table.h"
#include "engine/base/notices.h"
#include "engine/base/quantity.h"
#include "engine/base/reflection.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

constexpr int kMostPointsInMemory = 2000;
constexpr int kMostInvalidPrinted = 3;

std::string unit_of(std::string_view name) {
  if (name.ends_with("per_s")) return "1/s";
  if (name.ends_with("_s")) return "s";
  if (name.ends_with("_bytes") || name.starts_with("hbm_peak_split")) return "B";
  if (name.find("energy_j") != std::string_view::npos) return "J";
  return name.find("_usd") != std::string_view::npos ? "USD" : "1";
}

}  // namespace

std::string ResultsTable::Column::cell(int point) const {
  if (numbers.empty()) return texts[point];
  return std::isnan(numbers[point]) ? "" : exact_number(numbers[point]);
}

ResultsTable::ResultsTable(const SweepGrid& grid, const std::function<PointRecord(int)>& record_of)
    : points_(grid.size()), varied_(grid.paths().size()), scenario_(grid.base().to_block_yaml()) {
  for (const std::string& path : grid.paths()) column(replace_all(path, "/", "_"), false);
  for (const char* name : {"status", "message"}) column(name, false);
  column("time_s", true);
  std::set<std::pair<std::string, std::string>> inputs;
  for (int point = 0; point < points_; ++point) {
    const std::vector<std::string> values = grid.values_at(point);
    for (std::size_t i = 0; i < values.size(); ++i) columns_[i].texts[point] = printable(values[i]);
    const PointRecord record = record_of(point);
    column("status", false).texts[point] = lower_case(PointRecord::Status_Name(record.status()));
    column("message", false).texts[point] = printable(record.message());
    for (const PointRecord::Input& input : record.inputs()) inputs.emplace(input.name(), input.fingerprint());
    add_summary(record.summary(), point);
    std::vector<std::string> texts;
    std::vector<std::string> codes;
    const Notices notices = notices_of(record.summary());
    for (const auto& [code, level, text] : notices.all()) {
      if (level != Notices::Level::kWarning) continue;
      texts.push_back(replace_all(text, " | ", " / "));
      codes.push_back(code);
    }
    column("warnings", false).texts[point] = join(texts, " | ");
    column("warning_codes", false).texts[point] = join(codes, " ");
  }
  for (const auto& [name, fingerprint] : inputs) scenario_ += comment_on({name, fingerprint});
  scenario_ += grid.file().own_comment();
  add_scaling(grid);
  for (Column& one : columns_) {
    if (unit_of(one.name) == "USD") std::ranges::replace(one.numbers, 0.0, NAN);  // The chip has no price.
  }
}

ResultsTable::ResultsTable(const Hdf5Reader& file) : points_(static_cast<int>(file.read<int>("point").size())) {
  for (const Hdf5Reader::Array& array : file.arrays()) {
    if (array.dimensions.empty()) continue;
    if (array.sides != file.array("point").sides) throw file.damaged(array.name);
    Column& own = columns_.emplace_back(Column{array.name});
    if (array.type == Hdf5Reader::Array::Type::kText) {
      own.texts = file.read<std::string>(array.name);
    } else {
      own.numbers = file.read<double>(array.name);
    }
  }
}

const ResultsTable::Column* ResultsTable::find(const std::string& name) const {
  const auto found =
      std::find_if(columns_.begin(), columns_.end(), [&](const Column& one) { return one.name == name; });
  return found == columns_.end() ? nullptr : &*found;
}

std::vector<std::string> ResultsTable::texts(const std::string& name) const {
  const Column* own = find(name);
  return own == nullptr ? std::vector<std::string>() : own->texts;
}

bool ResultsTable::has_valid_point() const { return std::ranges::count(texts("status"), "invalid") < points_; }

ResultsTable::Column& ResultsTable::column(const std::string& name, bool is_number) {
  if (const Column* known = find(name)) return columns_[known - columns_.data()];
  return columns_.emplace_back(Column{name, std::vector<std::string>(is_number ? 0 : points_),
                                      std::vector<double>(is_number ? points_ : 0, NAN)});
}

void ResultsTable::add_summary(const Summary& summary, int point) {
  for_each_scalar(summary, [&](const std::string& name, const std::string& text, std::optional<double> number) {
    if (const Column* known = find(name); known != nullptr && known < columns_.data() + varied_) return;
    if (number) {
      column(name, true).numbers[point] = *number;
    } else {
      column(name, false).texts[point] = printable(text);
    }
  });
  // A range is two columns: `time_range_s` becomes `time_low_s` and `time_high_s`.
  const auto& reflection = *Summary::GetReflection();
  for (const auto* field : present_fields(summary)) {
    const std::string name(field->name());
    if (name.find("_range") == std::string::npos || reflection.FieldSize(summary, field) != 2) continue;
    for (const int end : {0, 1}) {
      column(replace_all(name, "_range", end == 0 ? "_low" : "_high"), true).numbers[point] =
          field->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_DOUBLE
              ? reflection.GetRepeatedDouble(summary, field, end)
              : static_cast<double>(reflection.GetRepeatedInt64(summary, field, end));
    }
  }
}

// Speed is throughput where the workload has one, so that weak scaling reads right. It is measured against the
// smallest system that fits, of the same chip and with all else equal.
void ResultsTable::add_scaling(const SweepGrid& grid) {
  const Column* chips = find("chips");
  if (chips == nullptr) return;
  const auto speed = [&](int point) {
    for (const char* name : {"tokens_per_s", "images_per_s", "examples_per_s"}) {
      if (find(name) != nullptr) return find(name)->numbers[point];
    }
    return 1 / find("time_s")->numbers[point];
  };
  const auto series = [&](int point) { return std::pair(grid.series_of(point), find("chip")->texts[point]); };
  std::map<std::pair<int, std::string>, int> smallest;
  for (int point = 0; point < points_; ++point) {
    if (find("status")->texts[point] != "ok") continue;
    int& base = smallest.try_emplace(series(point), point).first->second;
    if (chips->numbers[point] < chips->numbers[base]) base = point;
  }
  std::vector<double> speedups(points_, NAN);
  std::vector<double> efficiencies = speedups;
  std::vector<double> baselines = speedups;
  bool size_varies = false;
  for (int point = 0; point < points_; ++point) {
    if (find("status")->texts[point] != "ok") continue;
    const int base = smallest[series(point)];
    size_varies = size_varies || chips->numbers[point] != chips->numbers[base];
    baselines[point] = base;
    speedups[point] = speed(point) / speed(base);
    efficiencies[point] = speedups[point] * chips->numbers[base] / chips->numbers[point];
  }
  if (!size_varies) return;
  column("baseline_point", true).numbers = baselines;
  column("speedup", true).numbers = speedups;
  column("scaling_efficiency", true).numbers = efficiencies;
}

std::string ResultsTable::csv() const {
  std::string text;
  for (int point = -1; point < points_; ++point) {
    for (const Column& one : columns_)
      text += csv_text(point < 0 ? one.name : one.cell(point)) + (&one == &columns_.back() ? '\n' : ',');
  }
  return text;
}

Spool ResultsTable::hdf5() const {
  Hdf5Writer file(kSweepFormat, points_ > kMostPointsInMemory);
  file.set_attribute("/", "varied_columns", static_cast<std::int64_t>(varied_));
  file.set_attribute("/", "scenario", scenario_);
  file.add_dimension("point", points_);
  for (const Column& one : columns_) {
    const std::string& name = one.name;
    if (one.numbers.empty()) {
      file.add_column<std::string>(name, "point", {}, [&](std::size_t point) { return one.texts[point]; });
    } else {
      file.add_column<double>(name, "point", {unit_of(name)}, [&](std::size_t point) { return one.numbers[point]; });
    }
  }
  return file.finish();
}

std::string ResultsTable::text() const {
  using Format = std::function<std::string(double)>;
  const Format count = [](double value) { return format_count(std::llround(value)); };
  const Format digits = [](double value) { return fmt::format("{:.{}g}", value, value < 999.5 ? 3 : 7); };
  std::vector<std::pair<std::string, Format>> shown;
  shown.reserve(columns_.size());
  for (std::size_t i = 0; i < varied_; ++i) shown.emplace_back(columns_[i].name, nullptr);
  shown.insert(
      shown.end(),
      {{"status", nullptr},
       {std::ranges::count(texts("fit"), kMarginal) > 0 ? "fit" : "", nullptr},
       {"chips", count},
       {"time_s", digits},
       {"tokens_per_s", count},
       {"serving.first_token.p99_s", digits},
       {"serving.per_token.p99_s", digits},
       {"serving.token_gap.p99_s", digits},
       {"serving.meets_target", nullptr},
       {"flows.completion.mean_s", digits},
       {"flows.completion.p99_s", digits},
       {"images_per_s", digits},
       {"mfu", format_percent},
       {"speedup", digits},
       {"scaling_efficiency", format_percent},
       {find("cost_usd_per_million_tokens") != nullptr ? "cost_usd_per_million_tokens" : "cost_usd", format_usd},
       {"fleet.optical.availability.mean", format_percent},
       {"fleet.fixed.availability.mean", format_percent},
       {"bound_by", nullptr}});
  std::vector<std::vector<std::string>> rows(points_ + 1);
  std::string alignment;
  for (const auto& [name, format] : shown) {
    const Column* own = find(name);
    if (own == nullptr) continue;
    alignment += format ? 'r' : 'l';
    rows[0].push_back(name.starts_with("serving.") ? name.substr(name.find('.') + 1) : name);
    for (int point = 0; point < points_; ++point)
      rows[point + 1].push_back(format && !std::isnan(own->numbers[point]) ? format(own->numbers[point])
                                                                           : own->cell(point));
  }
  for (int point = 0; point < points_; ++point) rows[point + 1].push_back(find("message")->texts[point]);
  int invalid = 0;
  std::vector<std::vector<std::string>> printed = {rows[0]};
  for (int point = 0; point < points_; ++point) {
    if (find("status")->texts[point] != "invalid" || ++invalid <= kMostInvalidPrinted)
      printed.push_back(std::move(rows[point + 1]));
  }
  if (invalid <= kMostInvalidPrinted) return format_table(printed, alignment);
  return format_table(printed, alignment) +
         fmt::format("\nNot shown: {} invalid too. For a sweep of sizes, try `powers_of_two` and `best_mesh`.\n",
                     format_count(invalid - kMostInvalidPrinted, "more point") +
                         (invalid == kMostInvalidPrinted + 1 ? ", which is" : ", which are"));
}

}  // namespace podsim
