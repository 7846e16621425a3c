#include "scenarios/setup/system.h"

#include <fmt/format.h>

#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "models/stacks/stacks.h"
#include "scenarios/input/message_reader.h"
#include "scenarios/input/table.h"
#include "scenarios/input/upgrade.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

struct ReadChip {
  ChipFile given;
  Chip chip;
  Notices notices;
};

ReadChip read_chip_file(const std::string& name, InputFiles& files) {
  Document document = files.read_document(name);
  ReadChip read;
  upgrade(document, *ChipFile::descriptor(), read.notices);
  ChipFile& given = read.given;
  read_message(document, given);
  placed_in(document, [&] {
    if (given.has_base()) read.chip = within("base", [&] { return find_chip(given.base()); });
    read.chip.set_name(std::filesystem::path(name).stem().string());
    change_figures(read.chip, given.figures(), name);
    check_complete(read.chip);
  });
  return read;
}

Stack read_stack_file(const std::string& name, InputFiles& files, Notices& notices) {
  Document document = files.read_document(name);
  upgrade(document, *StackFile::descriptor(), notices);
  StackFile given;
  read_message(document, given);
  if (!given.settings().has_name()) given.mutable_settings()->set_name(std::filesystem::path(name).stem().string());
  return placed_in(document, [&] { return stack_of(given); });
}

// A slice's name gives the chip and the shape. A chip file may stand in for that chip, and another shape of the same
// size for that shape.
Chip choose_chip(System& system, InputFiles& files, Notices& notices) {
  std::optional<NamedSlice> slice;
  if (system.has_slice()) slice = within("slice", [&] { return find_slice(system.slice()); });
  if (!slice && !system.has_chip())
    throw InputError("", "the system names no hardware", "give `slice: v5p-128`, or `chip` and `shape`");
  if (!system.has_chip()) system.set_chip(slice->chip->name());

  const bool is_own = is_file_name(system.chip());
  Chip chip = within("chip", [&] {
    if (!is_own) return find_chip(system.chip());
    const auto read = files.parse_once(system.chip(), [&] { return read_chip_file(system.chip(), files); });
    notices.add(read->notices);
    return read->chip;
  });
  if (!is_own) system.set_chip(chip.name());
  Layout& layout = *system.mutable_layout();
  if (!slice) {
    if (layout.has_shape() || !layout.links().empty() || layout.has_topology()) return chip;
    throw InputError("chip", "`shape` is missing", "give one such as 4x4x8, or 1x1 for a single chip");
  }
  if (!is_own && slice->chip->name() != chip.name()) {
    throw InputError("chip", fmt::format("the chip is {}, but the slice is {}", chip.name(), system.slice()),
                     "keep `slice`, or `chip` and `shape`");
  }
  if (!layout.has_shape()) layout.set_shape(slice->shape.text());
  const int chips = within("shape", [&] { return Shape::parse(layout.shape()).count(); });
  if (chips != slice->shape.count()) {
    throw InputError("shape",
                     fmt::format("the shape has {} chips, but {} has {}", chips, system.slice(), slice->shape.count()),
                     "keep `slice`, or `chip` and `shape`");
  }
  return chip;
}

// The layout, with the cables of its table in place of that file's name.
Layout with_cables(Layout layout, InputFiles& files) {
  if (layout.has_topology() && !layout.links().empty())
    throw InputError("topology", "the system has both `topology` and `links`", "keep one");
  if (!layout.topology().has_path()) return layout;
  const std::string name = layout.topology().path();
  const std::string text = within("topology.path", [&] { return files.read_text(name, kLargestDocument); });
  layout.clear_topology();
  const std::vector<TableColumn> columns = {
      {{"from", "src"}}, {{"to", "dst"}}, {{"bandwidth"}, true}, {{"latency", "latency_s"}, true}};
  read_table_with(text, files.locate(name).string(), columns, [&](const TableRow& row) {
    const auto is_filled = [&](std::size_t column) { return row.has(column) && !row.text(column).empty(); };
    const auto end_at = [&](std::size_t end) {
      const std::string_view cell = row.text(end);
      if (!is_filled(end) || cell.starts_with('#'))
        throw row.error(end, "this cable has no end here", "give a chip's id, or a switch's name");
      // What starts like a number must be a chip's id, or a slip such as 1.5 would silently become a switch.
      const bool is_number = std::string_view("0123456789-+.").find(cell.front()) != std::string_view::npos;
      return is_number ? std::to_string(row.count(end, kMostChips - 1)) : std::string(cell);
    };
    CustomLink& cable = *layout.add_links();
    cable.set_from(end_at(0));
    cable.set_to(end_at(1));
    if (cable.from() == cable.to())
      throw row.error(1, "a cable leads back to where it starts", "give two different ends");
    if (is_filled(2)) cable.set_bandwidth(row.rate(2));
    if (is_filled(3)) cable.set_latency(row.seconds(3));
  });
  std::set<std::int64_t> chips;
  for (const CustomLink& cable : layout.links()) {
    for (const auto chip : {to_integer(cable.from()), to_integer(cable.to())}) {
      if (chip) chips.insert(*chip);
    }
  }
  std::int64_t missing = 0;
  while (chips.contains(missing)) ++missing;
  if (chips.empty() || missing < *chips.rbegin()) {
    throw InputError(SourceLocation{files.locate(name).string()}, fmt::format("chip {} has no cable", missing),
                     "write chips as their ids, from 0; any other name is a switch");
  }
  return layout;
}

// The clock is taken to rise evenly from state to state.
void set_clock(Chip& chip, const System& system, const Stack& stack, Notices& notices) {
  const double share_of_gain = (xla_settings_of(stack, chip).clock_state - XlaSettings::kStandardClock) /
                               (XlaSettings::kHighestClock - XlaSettings::kStandardClock);
  const double chosen = !system.has_clock_state() ? share_of_gain : system.clock_state() == Chip::STANDARD ? 0 : 1;
  if (stack.has_flags() && chosen != share_of_gain && chip.has_standard_clock())
    notices.warn("clock_overrules_flags", "the system's `clock_state` goes before that of XLA's flags");
  if (chosen < 1) lower_clock(chip, chosen, notices);
}

// A misspelt end of a cable makes a switch of its own.
void warn_of_loose_ends(const Pod& pod, Notices& notices) {
  const Fabric& fabric = pod.fabric;
  for (Node node = fabric.chips_per_slice(); node < fabric.nodes(); ++node) {
    if (fabric.first_link(node + 1) - fabric.first_link(node) == 1)
      notices.warn("loose_switch", fmt::format("switch {} has one cable, so it carries nothing; check its spelling",
                                               in_quotes(fabric.switches()[node - fabric.chips_per_slice()])));
  }
  if (std::ranges::none_of(pod.layout.links(), &CustomLink::has_bandwidth))
    notices.warn("default_bandwidth", "no cable has a `bandwidth`, so each has the chip's ici_bandwidth");
}

}  // namespace

void warn_of_unreal(const Pod& pod, Notices& notices) {
  const Fabric& fabric = pod.fabric;
  if (!pod.layout.links().empty()) warn_of_loose_ends(pod, notices);
  if (fabric.style() != Fabric::Style::kTorus) return;
  const std::string name =
      fmt::format("{} {}", pod.device.chip().name(), fabric.shape().text(fabric.spec().torus_dimensions()));
  if (const auto reason = why_not_offered(fabric.spec(), fabric.shape())) {
    notices.warn("not_for_rent", fmt::format("{} cannot be rented: {}", name, *reason));
  } else if (fabric.wrap() != default_wrap(fabric.spec(), fabric.shape())) {
    notices.warn("unreal_wraparound", fmt::format("a real {} does not wrap this way", name));
  }
}

ChipFile chip_as_written(const std::string& name, InputFiles& files) {
  if (is_file_name(name)) return read_chip_file(name, files).given;
  ChipFile file;
  file.set_base(name);
  return file;
}

Stack choose_stack(const Scenario& scenario, InputFiles& files, Notices& notices) {
  Stack stack = within("stack", [&] {
    if (!scenario.has_stack()) return scenario.workload().has_serving() ? default_serving_stack() : default_stack();
    return is_file_name(scenario.stack()) ? read_stack_file(scenario.stack(), files, notices)
                                          : find_stack(scenario.stack());
  });
  if (scenario.has_flags()) stack.set_flags(scenario.flags());
  within(scenario.has_flags() ? "flags" : "stack", [&] { check_xla_flags(stack.flags(), notices); });
  return stack;
}

std::unique_ptr<Pod> build_pod(System& system, InputFiles& files, Notices& notices, const Stack& stack) {
  Chip chip = choose_chip(system, files, notices);
  std::optional<Chip> before_override;
  if (system.has_override()) {
    before_override = chip;
    within("override", [&] {
      change_figures(chip, system.override(), "the scenario");
      check_complete(chip);
    });
    if (system.ideal() && system.override().has_calibration())
      notices.warn(kNoEffect, "an ideal system ignores the efficiencies and launch costs in `override`");
  }
  if (!system.ideal() || system.has_clock_state()) set_clock(chip, system, stack, notices);
  auto pod =
      std::make_unique<Pod>(chip, system.ideal(), with_cables(system.layout(), files), stack_on(stack, chip, notices));
  pod->before_override = std::move(before_override);

  Layout& layout = *system.mutable_layout();
  if (layout.slices() == 1 && layout.dcn_oversubscription() > 1)
    notices.warn(kNoEffect, "dcn_oversubscription has no effect on a single slice");
  notices.no_effect(layout.slices() == 1 && layout.has_dcn_core(), "dcn_core", "on a single slice");
  if (layout.has_topology()) return pod;
  layout.set_shape(pod->fabric.shape().text(chip.fabric().torus_dimensions()));
  layout.clear_wrap();
  for (const bool wraps : pod->fabric.wrap()) layout.add_wrap(wraps);
  return pod;
}

}  // namespace podsim
