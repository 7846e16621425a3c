#include "scenarios/studies/sweep/grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "engine/base/hash.h"
#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/unused_values.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

using Columns = std::vector<SweepGrid::Column>;

constexpr int kMostPoints = 1'000'000;

InputError too_many(const Document& at) {
  return at.error(fmt::format("the sweep passes the limit of {} points", format_count(kMostPoints)),
                  "vary fewer values");
}

std::vector<Document> items_of(const Document& list) {
  return list.kind == Document::Kind::kList ? list.items : std::vector<Document>{list};
}

std::vector<Document> range_values(const SweepEntry::Range& range, const Document& at) {
  if (range.has_step() == range.has_factor()) throw at.error("a range moves in one way", "give `step` or `factor`");
  std::vector<Document> values;
  for (double value = range.from(); value <= range.to() * (1 + 1e-12);
       value = range.has_step() ? value + range.step() : value * range.factor()) {
    if (std::ssize(values) == kMostPoints) throw too_many(at);
    values.push_back(Document::scalar(exact_number(parse_number(fmt::format("{:.13g}", value))), at.place));
  }
  return values;
}

Columns slice_columns(const SweepEntry::Slices& wanted, const Document& at) {
  const Chip& chip = placed_in(at, [&]() -> const Chip& { return find_chip(wanted.chip()); });
  Columns columns = {{"system.slice"}, {"system.shape"}};
  for (const Shape& usual : offered_shapes(chip.fabric())) {
    if (usual.count() < wanted.min_chips() || (wanted.has_max_chips() && usual.count() > wanted.max_chips())) continue;
    if (wanted.powers_of_two() && !std::has_single_bit(static_cast<unsigned>(usual.count()))) continue;
    for (const Shape& shape : wanted.all_shapes() ? legal_shapes(chip.fabric(), usual.count()) : std::vector{usual}) {
      columns[0].values.push_back(Document::scalar(slice_name(chip, usual.count()), at.place));
      columns[1].values.push_back(Document::scalar(shape.text(chip.fabric().torus_dimensions()), at.place));
    }
  }
  return columns;
}

Columns columns_of(const Document& given, bool& wants_best_mesh) {
  SweepEntry entry;
  read_message(given, entry);
  const std::array forms = {!entry.values().empty(), entry.has_range(), entry.has_slices(), !entry.together().empty()};
  if (std::count(forms.begin(), forms.end(), true) != 1 || entry.has_path() != (forms[0] || forms[1])) {
    throw given.error("this entry does not say what varies",
                      "give `path` with `values` or `range`; or `slices`; or `together`");
  }
  wants_best_mesh = wants_best_mesh || entry.slices().best_mesh();
  if (entry.has_slices()) return slice_columns(entry.slices(), given.nearest("slices"));
  if (entry.has_range()) return {{entry.path(), range_values(entry.range(), given.nearest("range"))}};
  if (entry.has_path()) return {{entry.path(), items_of(given.nearest("values"))}};
  Columns columns;
  for (const Document& part : items_of(given.nearest("together"))) {
    for (SweepGrid::Column& column : columns_of(part, wants_best_mesh)) {
      if (!columns.empty() && column.values.size() != columns[0].values.size()) {
        throw part.error(fmt::format("this has {} values, and the entry before it {}", column.values.size(),
                                     columns[0].values.size()),
                         "entries in step need equally many");
      }
      columns.push_back(std::move(column));
    }
  }
  return columns;
}

SweepGrid::Column variation_of(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string origin = origin_of_assignment("--vary", text);
  if (equals == std::string::npos || equals == 0)
    throw InputError(SourceLocation{origin, 0}, "this names no path", "write path=a,b,c");
  const std::string list(trim(text.substr(equals + 1)));
  SweepGrid::Column column{text.substr(0, equals), items_of(parse_list_argument(list, origin))};
  if (column.values.empty()) throw InputError(SourceLocation{origin, 0}, "this has no values", "write path=a,b,c");
  return column;
}

ScenarioFile without_sweep(ScenarioFile file) {
  file.set("sweep", {});
  return file;
}

}  // namespace

SweepGrid::SweepGrid(const ScenarioFile& base, const std::vector<std::string>& variations, Maker maker)
    : maker_(std::move(maker)), base_{ScenarioDraft(without_sweep(base), Scenario())} {
  list_dimensions(base.document(), variations);
  read_fixed_fields(base_.draft.document());
  base_.draft.share_inputs();
}

void SweepGrid::list_dimensions(const Document& scenario, const std::vector<std::string>& variations) {
  if (const Document* own = scenario.find("sweep"); own != nullptr && own->kind != Document::Kind::kNull) {
    for (const Document& entry : items_of(*own)) {
      if (dimensions_.emplace_back(columns_of(entry, wants_best_mesh_)).front().values.empty())
        throw entry.error("this entry has no values", "widen its bounds");
    }
  }
  const std::size_t from_file = dimensions_.size();
  for (const std::string& text : variations) dimensions_.push_back({variation_of(text)});
  for (Dimension& dimension : dimensions_) {
    for (Column& column : dimension) {
      column.is_field = std::ranges::count(maker_.own_paths, column.path) == 0;
      if (!column.is_field) continue;
      column.path = placed_in(column.values[0], [&] { return usual_path(*Scenario::descriptor(), column.path); });
    }
  }
  for (std::size_t own = from_file; own-- > 0;) {
    const auto replaces = [&](const Dimension& other) {
      return dimensions_[own].size() == 1 && other[0].path == dimensions_[own][0].path;
    };
    if (std::any_of(dimensions_.end() - std::ssize(variations), dimensions_.end(), replaces))
      dimensions_.erase(dimensions_.begin() + static_cast<std::ptrdiff_t>(own));
  }
  std::set<std::string> seen;
  for (const Dimension& dimension : dimensions_) {
    for (const auto& [path, values, is_field] : dimension) {
      if (!seen.insert(path).second) throw values[0].error(fmt::format("{} is varied twice", path), "keep one");
    }
    if (std::ssize(dimension[0].values) > kMostPoints / size_) throw too_many(dimension[0].values[0]);
    size_ *= static_cast<int>(dimension[0].values.size());
  }
}

void SweepGrid::read_fixed_fields(Document scenario) {
  std::map<std::string, const Document*> fields;  // In this order, a field comes before those within it.
  for (const Dimension& dimension : dimensions_) {
    for (const auto& [path, values, is_field] : dimension) {
      if (is_field) fields.emplace(VariedField::name_for(path, scenario), values.data());
    }
  }
  for (const auto& field : fields) {
    if (std::ranges::none_of(varied_, [&](const VariedField& outer) { return outer.holds(field.first); }))
      varied_.emplace_back(field.first, scenario, *field.second);
  }
  try {
    read_partial_message(scenario, base_.draft.values());
  } catch (const InputError& error) {
    base_.error = error;
  }
}

std::vector<std::size_t> SweepGrid::position_of(int point) const {
  std::vector<std::size_t> position(dimensions_.size());
  std::size_t rest = point;
  for (std::size_t d = dimensions_.size(); d-- > 0; rest /= dimensions_[d][0].values.size())
    position[d] = rest % dimensions_[d][0].values.size();
  return position;
}

Document SweepGrid::base() const { return without_unused_values(base_.draft.document()); }

std::vector<std::string> SweepGrid::paths() const {
  std::vector<std::string> paths;
  for (const Dimension& dimension : dimensions_) {
    for (const Column& column : dimension) paths.push_back(column.path);
  }
  return paths;
}

std::vector<std::string> SweepGrid::values_at(int point) const {
  const std::vector<std::size_t> position = position_of(point);
  std::vector<std::string> texts;
  for (std::size_t d = 0; d < position.size(); ++d) {
    for (const Column& column : dimensions_[d]) {
      const Document& given = column.values[position[d]];
      const Document value = column.is_field ? without_unused_values(given, column.path) : given;
      texts.push_back(value.to_text());
      // Values that are withheld are told apart by their places in the list.
      if (column.values.size() > 1 && texts.back() != given.to_text())
        texts.back() += fmt::format(" #{}", position[d] + 1);
    }
  }
  return texts;
}

std::uint64_t SweepGrid::hash() const {
  std::uint64_t hash = mix_text(wants_best_mesh_ ? 1 : 0, base().to_yaml());
  for (const Dimension& dimension : dimensions_) {
    for (const auto& [path, values, is_field] : dimension) {
      hash = mix_text(hash, fmt::format("{} of {}", path, dimension.size()));
      for (const Document& value : values) hash = mix_text(hash, value.to_text());
    }
  }
  return hash;
}

SweepGrid::Point SweepGrid::at(int point) const {
  const std::vector<std::size_t> position = position_of(point);
  Point result = base_;
  for (const VariedField& field : varied_) {
    std::vector<VariedField::Assignment> assignments;
    for (std::size_t d = 0; d < position.size(); ++d) {
      for (const auto& [path, values, is_field] : dimensions_[d]) {
        if (is_field && field.holds(path)) assignments.push_back({&path, &values[position[d]]});
      }
    }
    const auto typed = field.value_for(assignments);
    result.draft.values().MergeFrom(typed->change);
    if (!result.error) result.error = typed->error;
    for (const auto& [path, value] : assignments) result.draft.note_origin(*path, *value);
  }
  if (maker_.complete) maker_.complete(point, result);
  return result;
}

int SweepGrid::series_of(int point) const {
  const auto sets_size = [](const Column& column) {
    return column.path == "system.slice" || column.path == "system.shape" || column.path == "system.slices";
  };
  const std::vector<std::size_t> position = position_of(point);
  std::size_t series = 0;
  for (std::size_t d = 0; d < position.size(); ++d) {
    if (std::none_of(dimensions_[d].begin(), dimensions_[d].end(), sets_size))
      series = series * dimensions_[d][0].values.size() + position[d];
  }
  return static_cast<int>(series);
}

}  // namespace podsim
