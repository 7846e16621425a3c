#include "scenarios/run/failure.h"

#include <boost/system/system_error.hpp>
#include <new>
#include <system_error>

#include "engine/base/check.h"
#include "engine/base/errors.h"

namespace podsim {
namespace {

template <typename... Kinds>
bool is_any_of(const std::exception& error) {
  return ((dynamic_cast<const Kinds*>(&error) != nullptr) || ...);
}

}  // namespace

std::string Failure::report() const {
  if (kind == kBadInput) return message;
  return (kind == kInternalFault ? "podsim: " : "podsim: error: ") + message;
}

Failure describe_failure(const std::exception& error) {
  if (const auto* bad_input = dynamic_cast<const InputError*>(&error)) return {Failure::kBadInput, bad_input->report()};
  if (is_any_of<StuckError>(error)) return {Failure::kCannotFinish, error.what()};
  if (is_any_of<std::bad_alloc>(error)) return {Failure::kMachineFailed, "out of memory"};
  if (is_any_of<MachineError, std::system_error, boost::system::system_error>(error))
    return {Failure::kMachineFailed, error.what()};
  return {Failure::kInternalFault, describe_internal_fault(error)};
}

}  // namespace podsim
