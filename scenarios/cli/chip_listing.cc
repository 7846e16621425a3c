#include "scenarios/cli/chip_listing.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/text/scalars.h"
#include "analysis/text/text_table.h"
#include "engine/base/quantity.h"
#include "engine/base/reflection.h"
#include "engine/base/text.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_writer.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;

void add_figures(const Chip& chip, const google::protobuf::Message& part, ChipList::Entry& entry) {
  for (const FieldDescriptor* field : present_fields(part)) {
    if (is_inlined(*field)) add_figures(chip, part.GetReflection()->GetMessage(part, field), entry);
    const Chip::Source* source = source_of(chip, field->name());
    if (source == nullptr) continue;
    ChipList::Figure& figure = *entry.add_figures();
    figure.set_name(std::string(field->name()));
    if (field->is_repeated()) {
      figure.set_text(fmt::format("a list of {}", part.GetReflection()->FieldSize(part, field)));
    } else {
      figure.set_text(quantity_text(part, *field));
      const bool is_number =
          field->cpp_type() != FieldDescriptor::CPPTYPE_STRING && field->cpp_type() != FieldDescriptor::CPPTYPE_BOOL;
      if (is_number) figure.set_value(parse_number(scalar_text(part, *field)));
    }
    figure.set_status(lower_case(Chip::Source::Status_Name(source->status())));
    figure.set_estimated(is_estimated(chip, field->name()));
    figure.set_source(source->from());
  }
}

}  // namespace

ChipList list_figures(const std::vector<Chip>& chips) {
  ChipList list;
  for (const Chip& chip : chips) {
    ChipList::Entry& entry = *list.add_chips();
    entry.set_name(chip.name());
    entry.set_title(chip.title());
    *entry.mutable_aliases() = chip.aliases();
    add_figures(chip, chip, entry);
  }
  return list;
}

std::string format_figures(const ChipList::Entry& chip) {
  std::vector<std::vector<std::string>> rows;
  for (const ChipList::Figure& figure : chip.figures())
    rows.push_back({figure.name(), figure.text(), figure.status(), figure.source()});
  return fmt::format("{}: {}\n{}", chip.name(), chip.title(), format_table(rows, "lr", 2));
}

std::string format_overview(const ChipList& list) {
  std::vector<std::vector<std::string>> rows = {{"chip", "peak_bf16", "peak_int8", "hbm_capacity", "hbm_bandwidth",
                                                 "ici_bandwidth", "pod_chips", "tdp", "price"}};
  for (const ChipList::Entry& chip : list.chips()) {
    std::vector<std::string> row = {chip.name()};
    for (std::size_t column = 1; column < rows[0].size(); ++column) {
      const auto figure = std::find_if(chip.figures().begin(), chip.figures().end(),
                                       [&](const auto& one) { return one.name() == rows[0][column]; });
      row.push_back(figure == chip.figures().end() ? "-" : (figure->estimated() ? "~" : "") + figure->text());
    }
    rows.push_back(row);
  }
  return format_table(rows, "lrrrrrrrr") +
         "\n~ is an estimate. Prices are USD a chip-hour. `podsim chips NAME` shows all figures and their sources.\n";
}

}  // namespace podsim
