#include "scenarios/studies/isolated.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <system_error>
#include <vector>

#include "analysis/storage/signals.h"
#include "engine/base/errors.h"
#include "scenarios/studies/parallel.h"

namespace podsim {
namespace {

enum class State : int { kWaiting, kUnderWay, kThrew, kDone };  // NOLINT(performance-enum-size): it shares an array.

int checked_call(int result) {
  if (result < 0) throw MachineError("cannot start a process: " + std::generic_category().message(errno));
  return result;
}

// The state of each index, and how many are done, in memory that a child process shares.
class Board {
 public:
  explicit Board(int count)
      : count_(count), memory_(mmap(nullptr, bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
  }
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board() { munmap(memory_, bytes()); }

  State state(int index) const { return static_cast<State>(cell(index).load()); }
  void set(int index, State state) {
    cell(index) = static_cast<int>(state);
    if (state == State::kDone) ++cell(count_);
  }
  double share_done() const { return static_cast<double>(cell(count_)) / count_; }

  std::vector<int> all_that_are(State wanted) const {
    std::vector<int> indices;
    for (int index = 0; index < count_; ++index) {
      if (state(index) == wanted) indices.push_back(index);
    }
    return indices;
  }

 private:
  std::size_t bytes() const { return (count_ + 1) * sizeof(int); }
  std::atomic_ref<int> cell(int index) const { return std::atomic_ref(static_cast<int*>(memory_)[index]); }

  int count_;
  void* memory_;
};

void run_here(const IsolatedWork& work, const std::vector<int>& indices, const Progress& progress, Board& board) {
  std::mutex mutex;
  parallel_for(static_cast<int>(indices.size()), work.threads, [&](int i) {
    board.set(indices[i], State::kUnderWay);
    try {
      work.body(indices[i]);
    } catch (const std::bad_alloc&) {
      return;
    } catch (...) {
      board.set(indices[i], State::kThrew);
      throw;
    }
    board.set(indices[i], State::kDone);
    const std::lock_guard lock(mutex);
    if (progress) progress(board.share_done());
  });
}

// Returns the signal that ended the child, or 0. A signal to this process is passed on, and waits for the child's end.
int run_in_child(const IsolatedWork& work, const std::vector<int>& indices, Board& board) {
  constexpr int kPeriodMs = 50;
  const SignalDelay delay;
  int ends[2];  // The pipe carries nothing, and closes when the child ends.
  checked_call(pipe2(ends, O_CLOEXEC));
  const pid_t child = checked_call(fork());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    SignalDelay::forget_all();
    try {
      run_here(work, indices, {}, board);
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  close(ends[1]);
  for (pollfd end{.fd = ends[0]}; poll(&end, 1, kPeriodMs) <= 0;) {
    if (SignalDelay::waiting_signal() != 0) kill(child, SignalDelay::waiting_signal());
    if (work.progress) work.progress(board.share_done());
  }
  close(ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

// Runs the indices. Any that is still under way afterwards was cut short, and the returned message says by what.
std::string run_some(const IsolatedWork& work, const std::vector<int>& indices, Board& board) {
  constexpr const char* kOutOfMemory = "podsim ran out of memory";
  if (work.where == IsolatedWork::Where::kThisProcess) {
    run_here(work, indices, work.progress, board);
    return kOutOfMemory;
  }
  const int signal = run_in_child(work, indices, board);
  if (board.state(indices.front()) == State::kWaiting) throw MachineError("a process ended before it could begin");
  // An exception cannot leave the child, so the index that threw is run again here.
  for (const int index : board.all_that_are(State::kThrew)) run_here(work, {index}, work.progress, board);
  if (signal == 0) return kOutOfMemory;
  return signal == SIGKILL ? "podsim was killed, most likely for lack of memory"
                           : fmt::format("podsim ended with signal {}", signal);
}

}  // namespace

void run_isolated(const IsolatedWork& work) {
  Board board(work.count);
  for (auto left = board.all_that_are(State::kWaiting); !left.empty(); left = board.all_that_are(State::kWaiting))
    run_some(work, left, board);
  for (const int index : board.all_that_are(State::kUnderWay)) {
    const std::string why = run_some(work, {index}, board);
    if (board.state(index) == State::kDone) continue;
    work.on_failure(index, why);
    board.set(index, State::kDone);
  }
}

}  // namespace podsim
