#include "engine/base/errors.h"

#include <fmt/format.h>

namespace podsim {

std::string join_fields(std::string_view parent, std::string_view child) {
  return fmt::format("{}{}{}", parent, parent.empty() || child.empty() ? "" : ".", child);
}

void InputError::nest_in(std::string_view parent) { field_ = join_fields(parent, field_); }

std::string InputError::report() const {
  std::string place = "podsim";
  if (location_) {
    place = location_->line > 0 ? fmt::format("{}:{}:{}", location_->file, location_->line, location_->column)
                                : location_->file;
  }
  return fmt::format("{}: error: {}{}{}", place, what(), hint_.empty() ? "" : "\n  hint: ", hint_);
}

}  // namespace podsim
