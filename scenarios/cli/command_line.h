#pragma once

namespace podsim {

// Does what the `podsim` command does, and returns its exit code. It takes over the process's heap and signals.
int run_command_line(int argc, const char* const* argv);

}  // namespace podsim
