#pragma once

#include <string>
#include <vector>

#include "models/chips/chip.pb.h"
#include "scenarios/studies/fit/robust_fit.h"

namespace podsim {

// The constants of a chip that a fit may move, as the logarithms of their ratios to their starts. They are the numbers
// of the Calibration message, except those that are kept, and those that are zero, which stay off.
class FreeConstants {
 public:
  explicit FreeConstants(Calibration start, const std::vector<std::string>& kept = {});

  const std::vector<const google::protobuf::FieldDescriptor*>& fields() const { return fields_; }
  const std::vector<FitProblem::Parameter>& parameters() const { return parameters_; }

  enum class Digits : std::uint8_t { kAll, kFour };
  Calibration at(const std::vector<double>& x, Digits digits) const;

 private:
  Calibration start_;
  std::vector<const google::protobuf::FieldDescriptor*> fields_;
  std::vector<double> start_values_;
  std::vector<FitProblem::Parameter> parameters_;
};

}  // namespace podsim
