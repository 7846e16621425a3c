#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace podsim {

// Whose fault an exception is, and what to tell the user.
struct Failure {
  // These are the command's exit codes, and the values of SimulationError::Kind.
  enum Kind : std::uint8_t { kMachineFailed = 1, kBadInput = 2, kCannotFinish = 3, kInternalFault = 4 };

  Kind kind;
  std::string message;

  // The message as the command line prints it, which always begins with a place or the program's name.
  std::string report() const;
};

// An exception of a kind that podsim does not expect is an internal fault.
Failure describe_failure(const std::exception& error);

}  // namespace podsim
