#include "models/chips/catalog.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <cmath>

#include "engine/base/embedded.h"
#include "engine/base/errors.h"
#include "engine/base/reflection.h"
#include "engine/base/text.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::vector<Chip> read_chips() {
  std::vector<Chip> chips = parse_embedded<Chip>({
#include "models/chips/data.inc"
  });
  for (Chip& chip : chips) chip.set_generation(chip.name());
  std::ranges::sort(chips, [](const Chip& a, const Chip& b) { return a.listed_at() < b.listed_at(); });
  return chips;
}

// Lists replace the chip's own, where a merge would add to them.
void note_changes(Message& target, const Message& changes, Chip::Source& source) {
  for (const FieldDescriptor* field : present_fields(changes)) {
    if (is_inlined(*field)) {
      note_changes(*target.GetReflection()->MutableMessage(&target, field),
                   changes.GetReflection()->GetMessage(changes, field), source);
    } else if (field->message_type() != Chip::Source::descriptor()) {
      target.GetReflection()->ClearField(&target, field);
      source.add_figures(std::string(field->name()));
    }
  }
}

// Every core rate scales with `cycles`, the clock times the cores. The matrix rates also scale with the MXUs per core.
void scale_core_rates(Chip& chip, double cycles, double mxus) {
  const auto scale = [&](const char* figure, double factor) {
    const FieldDescriptor* field = Chip::descriptor()->FindFieldByName(figure);
    if (Chip::GetReflection()->HasField(chip, field))
      Chip::GetReflection()->SetDouble(&chip, field, Chip::GetReflection()->GetDouble(chip, field) * factor);
  };
  for (const char* peak : {"peak_bf16", "peak_f16", "peak_tf32", "peak_fp8", "peak_int8", "peak_int4", "peak_fp4"})
    scale(peak, cycles * mxus);
  for (const char* rate : {"peak_vector", "on_chip_bandwidth"}) scale(rate, cycles);
}

void add_differences(const Message& a, const Message& b,
                     std::vector<std::pair<const FieldDescriptor*, double>>& found) {
  const auto& reflection = *a.GetReflection();
  google::protobuf::util::MessageDifferencer differencer;
  differencer.set_message_field_comparison(google::protobuf::util::MessageDifferencer::EQUIVALENT);
  for (int i = 0; i < a.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = a.GetDescriptor()->field(i);
    if (!field->options().GetExtension(field::bears_on_time) || field->name() == "generation") continue;
    if (field->options().GetExtension(field::inlined)) {
      add_differences(reflection.GetMessage(a, field), reflection.GetMessage(b, field), found);
    } else if (const auto own = number_in(a, *field)) {
      const double other = *number_in(b, *field);
      if (*own != other) found.emplace_back(field, std::abs(std::log(*own) - std::log(other)));
    } else if (!differencer.CompareWithFields(a, b, {field}, {field})) {
      found.emplace_back(field, HUGE_VAL);
    }
  }
}

}  // namespace

const std::vector<Chip>& all_chips() {
  static const std::vector<Chip> chips = read_chips();
  return chips;
}

const Chip& find_chip(std::string_view name) {
  const std::string key = spelling_key(name);
  std::vector<std::string> names;
  for (const Chip& chip : all_chips()) {
    const auto matches = [&](const std::string& known) { return key == known || key == "tpu" + known; };
    if (matches(chip.name()) || std::ranges::any_of(chip.aliases(), matches)) return chip;
    names.push_back(chip.name());
    names.insert(names.end(), chip.aliases().begin(), chip.aliases().end());
  }
  throw InputError("", fmt::format("there is no chip {}", in_quotes(name)), suggest(name, names));
}

std::string slice_name(const Chip& chip, int chips) {
  return fmt::format("{}-{}", chip.name(), chips * chip.fabric().name_count_per_chip());
}

NamedSlice find_slice(std::string_view name) {
  const std::size_t hyphen = name.rfind('-');
  if (hyphen != std::string_view::npos &&
      name.find_first_of("xX", hyphen) != std::string_view::npos)  // As xpk writes it.
    return {&find_chip(name.substr(0, hyphen)), Shape::parse(std::string(name.substr(hyphen + 1)))};
  const auto count = hyphen == std::string_view::npos ? std::nullopt : to_integer(trim(name.substr(hyphen + 1)));
  if (!count || *count < 1) {
    throw InputError("", fmt::format("{} is not the name of a slice", in_quotes(name)),
                     "write one such as v5p-512 or tpu7x-4x4x4, or give `chip` and `shape`");
  }
  const Chip& chip = find_chip(name.substr(0, hyphen));
  const std::vector<Shape> shapes = offered_shapes(chip.fabric());
  if (shapes.empty()) return {&chip, Shape::parse(std::to_string(*count))};

  const std::int64_t per_chip = chip.fabric().name_count_per_chip();
  const auto next = std::ranges::find_if(shapes, [&](const Shape& s) { return s.count() * per_chip >= *count; });
  if (next != shapes.end() && next->count() * per_chip == *count) return {&chip, *next};
  std::vector<std::string> nearest;
  if (next != shapes.begin()) nearest.push_back(slice_name(chip, std::prev(next)->count()));
  if (next != shapes.end()) nearest.push_back(slice_name(chip, next->count()));
  throw InputError("", fmt::format("there is no slice {}", in_quotes(name)),
                   fmt::format("the nearest: {}{}; for any other size, give `chip` and `shape`", join(nearest, " and "),
                               per_chip > 1 ? " (the number counts cores, two to a chip)" : ""));
}

const Chip::Source* source_of(const Chip& chip, std::string_view figure) {
  const Chip::Source* last = nullptr;
  for (const Chip::Source& source : chip.sources()) {
    if (std::ranges::find(source.figures(), figure) != source.figures().end()) last = &source;
  }
  return last;
}

bool is_estimated(const Chip& chip, std::string_view figure) {
  const Chip::Source* source = source_of(chip, figure);
  return source != nullptr &&
         (source->status() == Chip::Source::ESTIMATED || source->status() == Chip::Source::PROVISIONAL);
}

std::optional<double> number_in(const Message& figures, const FieldDescriptor& field) {
  const auto& reflection = *figures.GetReflection();
  if (field.is_repeated()) return std::nullopt;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE: return reflection.GetDouble(figures, &field);
    case FieldDescriptor::CPPTYPE_INT64: return static_cast<double>(reflection.GetInt64(figures, &field));
    case FieldDescriptor::CPPTYPE_INT32: return reflection.GetInt32(figures, &field);
    default: return std::nullopt;
  }
}

std::vector<std::pair<const FieldDescriptor*, double>> differences(Chip a, Chip b) {
  for (Chip* chip : {&a, &b}) {
    FabricSpec& fabric = *chip->mutable_fabric();
    if (!fabric.has_z_bandwidth()) fabric.set_z_bandwidth(fabric.ici_bandwidth());
    if (!fabric.has_optical_latency()) fabric.set_optical_latency(fabric.ici_latency());
  }
  std::vector<std::pair<const FieldDescriptor*, double>> found;
  add_differences(a, b, found);
  return found;
}

bool is_same_hardware(const Chip& a, const Chip& b) {
  return std::ranges::all_of(differences(a, b),
                             [](const auto& one) { return one.first->containing_type() == Calibration::descriptor(); });
}

void warn_of_provisional_figures(const Chip& chip, Notices& notices) {
  for (const Chip::Source& source : chip.sources()) {
    const auto stands = [&](const std::string& figure) { return source_of(chip, figure) == &source; };
    if (source.status() != Chip::Source::PROVISIONAL || std::ranges::none_of(source.figures(), stands)) continue;
    notices.warn(
        "provisional_chip",
        fmt::format("{0} has no datasheet yet, so some of its figures are provisional; `podsim chips {0}` shows which",
                    chip.name()));
  }
}

void change_figures(Chip& chip, const Chip& changes, const std::string& source) {
  Chip::Source credit;
  credit.set_status(Chip::Source::GIVEN);
  credit.set_from(source);
  const auto ratio = [](double changed, double old) { return changed > 0 && old > 0 ? changed / old : 1; };
  scale_core_rates(chip, ratio(changes.clock(), chip.clock()) * ratio(changes.tensor_cores(), chip.tensor_cores()),
                   ratio(changes.mxus_per_core(), chip.mxus_per_core()));
  if (chip.has_standard_clock()) chip.set_standard_clock(chip.standard_clock() * ratio(changes.clock(), chip.clock()));
  note_changes(chip, changes, credit);
  *chip.add_sources() = credit;
  if (changes.has_hbm_capacity()) chip.clear_hbm_reserved();
  chip.MergeFrom(changes);
  if (changes.has_generation())
    chip.set_generation(within("generation", [&] { return find_chip(changes.generation()).name(); }));
}

void lower_clock(Chip& chip, double share_of_gain, Notices& notices) {
  if (!chip.has_standard_clock() || chip.clock() <= 0)
    return notices.warn(kNoEffect, fmt::format("clock_state has no effect on {}, which has one clock", chip.name()));
  const double clock = std::lerp(chip.standard_clock(), chip.clock(), share_of_gain);
  scale_core_rates(chip, clock / chip.clock(), 1);
  chip.set_clock(clock);
}

void check_complete(const Chip& chip) {
  if (chip.has_hbm_capacity() && chip.hbm_reserved() >= chip.hbm_capacity())
    throw InputError("hbm_reserved", "this leaves a program no memory", "make it less than hbm_capacity");
  if (chip.has_power_peak() && chip.power_idle() > chip.power_peak())
    throw InputError("power_idle", "the chip would draw more power when idle than when busy",
                     "make it at most power_peak");
  const FabricSpec& fabric = chip.fabric();
  const std::pair<const char*, bool> needs[] = {
      {"peak_bf16", chip.has_peak_bf16() || chip.has_peak_f16() || chip.has_peak_int8()},
      {"peak_vector", chip.has_peak_vector()},
      {"on_chip_memory", chip.has_on_chip_memory()},
      {"hbm_capacity", chip.has_hbm_capacity()},
      {"hbm_bandwidth", chip.has_hbm_bandwidth()},
      {"pcie_bandwidth", fabric.has_pcie_bandwidth()},
      {"dcn_bandwidth", fabric.has_dcn_bandwidth()},
      {"ici_bandwidth", fabric.has_ici_bandwidth() || (fabric.torus_dimensions() == 0 && fabric.ici_links() == 0)},
      {"die_to_die_bandwidth", fabric.has_die_to_die_bandwidth() || fabric.devices_per_chip() == 1}};
  std::vector<std::string> missing;
  for (const auto& [figure, is_given] : needs) {
    if (!is_given) missing.emplace_back(figure);
  }
  if (missing.empty()) return;
  throw InputError("", fmt::format("the chip lacks {}", join(missing)),
                   "give each, or start a chip file from a built-in chip with `base: v5p`");
}

}  // namespace podsim
