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

// None for a field that is no single number.
std::optional<double> number_in(const google::protobuf::Message& figures,
                                const google::protobuf::FieldDescriptor& field);

// The figures that bear on time and differ between two chips, each with |ln| of its ratio. That is infinite for one
// that is no number, or that only one chip has.
std::vector<std::pair<const google::protobuf::FieldDescriptor*, double>> differences(Chip a, Chip b);

// Whether they differ in no more than their constants.
bool is_same_hardware(const Chip& a, const Chip& b);

void warn_of_provisional_figures(const Chip& chip, Notices& notices);

// Puts the figures of `changes` in place of the chip's, and credits them to `source` unless they name their own.
void change_figures(Chip& chip, const Chip& changes, const std::string& source);

// Throws an InputError if a figure that every run needs is missing.
void check_complete(const Chip& chip);

// Slows the cores from the highest clock state, which the chip's figures are of. They keep this share of its gain over
// the standard one.
void lower_clock(Chip& chip, double share_of_gain, Notices& notices);

}  // namespace podsim
