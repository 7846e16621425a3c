#include "scenarios/studies/calibration/constants.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/quantity.h"
#include "engine/field.pb.h"
#include "models/chips/catalog.h"
#include "scenarios/input/message_reader.h"

namespace podsim {
namespace {

using google::protobuf::FieldDescriptor;

// A share is expected within about a third of its start, and a cost within a factor of three.
constexpr double kShareWidth = 0.3;
constexpr double kCostWidth = 1.1;

void set_number(Calibration& constants, const FieldDescriptor& field, double value) {
  const auto& reflection = *Calibration::GetReflection();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT64: return reflection.SetInt64(&constants, &field, std::llround(value));
    case FieldDescriptor::CPPTYPE_INT32:
      return reflection.SetInt32(&constants, &field, static_cast<int>(std::lround(value)));
    default: return reflection.SetDouble(&constants, &field, value);
  }
}

double least_value(const FieldDescriptor& field) { return field.options().GetExtension(field::least); }

double most_value(const FieldDescriptor& field) { return largest_value(field, field.options()); }

}  // namespace

FreeConstants::FreeConstants(Calibration start, const std::vector<std::string>& kept) : start_(std::move(start)) {
  for (int i = 0; i < Calibration::descriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *Calibration::descriptor()->field(i);
    const double value = number_in(start_, field).value_or(0);
    if (value <= 0 || std::ranges::count(kept, field.name()) > 0) continue;
    // The defaults are those of an ideal system, on which a share of a peak rate is 1 and a cost is zero.
    const bool is_share = number_in(Calibration::default_instance(), field) == 1;
    fields_.push_back(&field);
    start_values_.push_back(value);
    parameters_.push_back({.width = is_share ? kShareWidth : kCostWidth,
                           .floor = std::log(least_value(field) / value),
                           .ceiling = std::log(most_value(field) / value),
                           .raises_errors = !is_share});
  }
}

Calibration FreeConstants::at(const std::vector<double>& x, Digits digits) const {
  Calibration constants = start_;
  for (std::size_t j = 0; j < x.size(); ++j) {
    double value = start_values_[j] * std::exp(x[j]);
    if (digits == Digits::kFour && x[j] != 0) value = parse_number(fmt::format("{:.4g}", value));
    set_number(constants, *fields_[j], std::clamp(value, least_value(*fields_[j]), most_value(*fields_[j])));
  }
  return constants;
}

}  // namespace podsim
