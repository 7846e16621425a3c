#pragma once

#include <stdexcept>
#include <string>

namespace podsim {

// A broken invariant: a bug in podsim, and no fault of the input or the machine.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void fail_invariant(const char* invariant, const char* file = __builtin_FILE(),
                                 int line = __builtin_LINE());

// `invariant` says what must hold, as in "time never falls". Checks stay on in release builds.
inline void check_invariant(bool holds, const char* invariant, const char* file = __builtin_FILE(),
                            int line = __builtin_LINE()) {
  if (!holds) fail_invariant(invariant, file, line);
}

// What to tell a user of an exception that podsim did not expect.
std::string describe_internal_fault(const std::exception& fault);

}  // namespace podsim
