#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/errors.h"
#include "models/workloads/profile/profile.h"

namespace podsim {

// The events of one device, as an XPlane or a trace lists them.
struct Recording {
  struct Event {
    std::int64_t start_ps;
    std::int64_t duration_ps;
    int subject;  // An index into `instructions`, or for an execution into `module_names`.

    std::int64_t end_ps() const { return start_ps + duration_ps; }
  };
  using Line = std::deque<Event>;

  std::vector<ProfiledInstruction> instructions;
  std::vector<std::string> program_ids;  // Of each instruction; empty where the file does not say.
  std::vector<std::string> module_names;
  Line executions;
  Line ops;
  std::map<std::string, Line> sparse_core_ops;  // By the core's name.
};

// Takes self times, and sorts ops into modules and executions.
std::vector<ProfiledModule> modules_of(Recording recording);

// An event, unless its times are negative or longer than any profile.
Recording::Event checked_event(double start_ps, double duration_ps, int subject);

// What a plane or a trace's process holds, by its name.
struct DevicePlane {
  int device;
  bool is_sparse_core;
};
std::optional<DevicePlane> device_plane(std::string_view name);

// Chooses among the TPUs that ran ops: the one asked for, or else the first. `planes` are the names of all planes.
int choose_device(const std::vector<int>& busy, std::optional<int> asked, const std::vector<std::string>& planes);

// The error for a file that ends early or makes no sense.
InputError damaged_profile(std::string_view form);

}  // namespace podsim
