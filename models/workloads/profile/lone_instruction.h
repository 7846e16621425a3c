#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "models/workloads/hlo/module/module.h"

namespace podsim {

// The text of one instruction, as a scheduled module whose parameters are its operands.
class LoneInstruction {
 public:
  // Throws an InputError unless the text is an instruction whose operands have their shapes.
  explicit LoneInstruction(std::string_view text);

  const hlo::Module& module() const { return module_; }
  const hlo::Computation& computation() const { return module_.computations.front(); }
  const hlo::Instruction& instruction() const { return computation().instructions.back(); }

  // The arrays of its distinct operands, and those of its result.
  std::vector<const hlo::ValueShape*> operands() const;
  std::vector<const hlo::ValueShape*> results() const { return instruction().shape.arrays(); }

 private:
  std::unique_ptr<const std::string> text_;  // The module points into it.
  hlo::Module module_;
};

}  // namespace podsim
