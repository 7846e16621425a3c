#include "analysis/storage/crash_guard.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

#include "engine/base/errors.h"

namespace podsim {
namespace {

MachineError cannot_start(int cause) {
  return MachineError("cannot start a process: " + std::generic_category().message(cause));
}

[[noreturn]] void be_child(const std::function<std::string()>& body, int cpu_seconds, int output) {
  const rlimit no_core{0, 0};
  const rlimit time{static_cast<rlim_t>(cpu_seconds), static_cast<rlim_t>(cpu_seconds)};
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_CPU, &time);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  try {
    const std::string result = body();
    for (std::string_view left = result; !left.empty();) {
      const ssize_t written = write(output, left.data(), left.size());
      if (written < 0 && errno != EINTR) _exit(1);
      if (written > 0) left.remove_prefix(written);
    }
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

std::optional<std::string> result_in_child(const std::function<std::string()>& body, int cpu_seconds) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw cannot_start(errno);
  const auto [input, output] = ends;
  const pid_t child = fork();
  const int cause = errno;
  close(child == 0 ? input : output);
  if (child == 0) be_child(body, cpu_seconds, output);
  if (child < 0) {
    close(input);
    throw cannot_start(cause);
  }
  std::string result;
  std::array<char, 1 << 16> block;
  for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);) {
    got = read(input, block.data(), block.size());
    if (got > 0) result.append(block.data(), got);
  }
  close(input);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status != 0) return std::nullopt;
  return result;
}

}  // namespace podsim
