#include "models/workloads/hlo/module/stack_frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace podsim::hlo {
namespace {

// Other installed packages, such as MaxText, hold models, and so are the user's code.
bool is_library(const std::string& line) {
  constexpr std::array kLibraries = {"jax",       "flax",    "haiku", "equinox", "optax", "chex",      "einops",
                                     "jaxtyping", "tokamax", "aqt",   "qwix",    "torch", "torch_xla", "torchax"};
  return std::ranges::any_of(kLibraries, [&](const char* name) {
    return line.find(fmt::format("-packages/{}/", name)) != std::string::npos ||
           line.find(fmt::format("/{}/_src/", name)) != std::string::npos;
  });
}

}  // namespace

void StackFrames::add(std::int64_t id, std::string line, std::int64_t parent) {
  // Some versions of XLA print each parent's id plus one, and so the outermost frame as its own parent.
  if (id == 1) parents_count_from_two_ = parent == 1;
  const auto caller = frames_.find(parents_count_from_two_ && parent > 0 ? parent - 1 : parent);
  const std::int64_t users_frame = !is_library(line) ? id : caller == frames_.end() ? 0 : caller->second.users_frame;
  frames_.insert_or_assign(id, Frame{std::move(line), users_frame});
}

std::string StackFrames::users_line(std::int64_t id) const {
  const auto frame = frames_.find(id);
  if (frame == frames_.end()) return "";
  const auto users = frames_.find(frame->second.users_frame);
  return (users == frames_.end() ? frame : users)->second.line;
}

}  // namespace podsim::hlo
