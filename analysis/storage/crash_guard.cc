#include "analysis/storage/crash_guard.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "engine/base/errors.h"

namespace podsim {

bool survives(const std::function<void()>& body, int cpu_seconds) {
  const pid_t child = fork();
  if (child < 0) throw MachineError("cannot start a process: " + std::generic_category().message(errno));
  if (child == 0) {
    const rlimit no_core{0, 0};
    const rlimit time{static_cast<rlim_t>(cpu_seconds), static_cast<rlim_t>(cpu_seconds)};
    setrlimit(RLIMIT_CORE, &no_core);
    setrlimit(RLIMIT_CPU, &time);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    try {
      body();
    } catch (const std::exception&) {
      _exit(0);
    }
    _exit(0);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

}  // namespace podsim
