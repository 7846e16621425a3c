#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

namespace podsim::hlo {

// The Python stacks that a module's instructions were traced from.
class StackFrames {
 public:
  // Frames are added in the order of their ids, which count from 1. `line` is "file:line".
  void add(std::int64_t id, std::string line, std::int64_t parent);

  // The innermost line of the stack that is not of JAX or a library on top of it, or else the innermost of all. Empty
  // if there is no such frame.
  std::string users_line(std::int64_t id) const;

 private:
  struct Frame {
    std::string line;
    std::int64_t users_frame;  // Itself or a caller; 0 if there is none.
  };

  std::unordered_map<std::int64_t, Frame> frames_;
  bool parents_count_from_two_ = false;
};

}  // namespace podsim::hlo
