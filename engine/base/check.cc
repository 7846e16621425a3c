#include "engine/base/check.h"

#include <fmt/format.h>

#include <filesystem>

namespace podsim {

void fail_invariant(const char* invariant, const char* file, int line) {
  throw InternalError(fmt::format("the invariant \"{}\" is broken at {}:{}", invariant,
                                  std::filesystem::path(file).filename().string(), line));
}

std::string describe_internal_fault(const std::exception& fault) {
  return fmt::format("internal error: {}\n  hint: this is a bug in podsim; please report it with the input",
                     fault.what());
}

}  // namespace podsim
