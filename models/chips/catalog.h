#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/errors.h"
#include "engine/base/notices.h"
#include "models/chips/chip.pb.h"
#include "topology/graph/shape.h"

namespace podsim {

// The built-in chips: TPUs from oldest to newest, then those of other makers.
const std::vector<Chip>& all_chips();

// By name or alias, in any letter case. Throws an InputError that its caller places.
const Chip& find_chip(std::string_view name);

struct NamedSlice {
  const Chip* chip;
  Shape shape;
};

// Reads a Cloud name such as "v5p-512", or one of xpk's such as "tpu7x-4x4x4". Throws an InputError that its caller
// places.
NamedSlice find_slice(std::string_view name);
std::string slice_name(const Chip& chip, int chips);

// The last source that lists the figure, if any does.
const Chip::Source* source_of(const Chip& chip, std::string_view figure);
bool is_estimated(const Chip& chip, std::string_view figure);  // Or provisional.

// Returns nothing unless the field is a single number.
std::optional<double> number_in(const google::protobuf::Message& figures,
                                const google::protobuf::FieldDescriptor& field);

// The figures that affect time and differ between two chips, each with |ln| of its ratio. That is infinite if the
// figure is not a number, or if only one chip has it.
std::vector<std::pair<const google::protobuf::FieldDescriptor*, double>> differences(Chip a, Chip b);

// Whether they differ only in their calibration.
bool is_same_hardware(const Chip& a, const Chip& b);

void warn_of_provisional_figures(const Chip& chip, Notices& notices);

// Puts the figures of `changes` in place of the chip's, and credits them to `source` unless they name their own.
void change_figures(Chip& chip, const Chip& changes, const std::string& source);

// Throws an InputError if a figure that every run needs is missing.
void check_complete(const Chip& chip);

// A chip's figures are for its highest clock state. This sets the clock `share_of_gain` of the way from the standard
// state to that one.
void lower_clock(Chip& chip, double share_of_gain, Notices& notices);

}  // namespace podsim
