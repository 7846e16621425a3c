#include "scenarios/studies/diff_runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/report/diff.h"
#include "analysis/report/report.h"
#include "analysis/storage/input_log.h"
#include "engine/base/text.h"
#include "scenarios/input/document.h"
#include "scenarios/input/results_file.h"

namespace podsim {
namespace {

using Fields = std::vector<std::pair<std::string, std::string>>;

void flatten(const Document& value, const std::string& path, Fields& fields) {
  const auto is_scalar = [](const Document& item) { return item.kind == Document::Kind::kScalar; };
  if (value.kind != Document::Kind::kMap && std::all_of(value.items.begin(), value.items.end(), is_scalar)) {
    fields.emplace_back(path, value.to_text());
    return;
  }
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const Document& item = value.items[i];
    if (path.empty() && (item.key == "sweep" || item.key == "plan")) continue;  // A run ignores them.
    flatten(item, value.kind == Document::Kind::kMap ? join_fields(path, item.key) : fmt::format("{}[{}]", path, i),
            fields);
  }
}

Fields fields_of(const Hdf5Reader& file) {
  const std::string& text = file.scenario();
  Fields fields;
  try {
    flatten(parse_stored_scenario(text), "", fields);
  } catch (const InputError&) {
    throw file.damaged("scenario");
  }
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t colon = line.rfind(": ");
    if (line.starts_with(kInputComment) && colon != std::string_view::npos)
      fields.emplace_back(line.substr(2, colon - 2), line.substr(colon + 2));
  }
  return fields;
}

void list_scenario_changes(const Hdf5Reader& a, const Hdf5Reader& b, Diff& diff) {
  const Fields in_b = fields_of(b);
  std::map<std::string, std::string> unmatched(in_b.begin(), in_b.end());
  for (const auto& [name, value] : fields_of(a)) {
    const auto other = unmatched.extract(name);
    if (other && other.mapped() == value) continue;
    Diff::Change& change = *diff.add_scenario();
    change.set_name(name);
    change.set_a(value);
    if (other) change.set_b(other.mapped());
  }
  for (const auto& [name, value] : in_b) {
    if (!unmatched.contains(name)) continue;
    Diff::Change& change = *diff.add_scenario();
    change.set_name(name);
    change.set_b(value);
  }
}

}  // namespace

Diff diff_runs(const std::filesystem::path& path_a, const std::filesystem::path& path_b) {
  const ResultsFile a(results_at(path_a));
  const ResultsFile b(results_at(path_b));
  const Report first = explain(a);
  Diff diff = compare(first, explain(b));
  list_scenario_changes(a, b, diff);
  return diff;
}

}  // namespace podsim
