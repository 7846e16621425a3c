#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/base/notices.h"

// What a profile says of one device, whichever file it came from.
namespace podsim {

// An instruction as the compiler described it. None of this is a timing, so a prediction may use all of it.
struct ProfiledInstruction {
  std::string name;
  std::string text;  // HLO, with its operands' shapes.
  std::string category;
  std::string scope;   // JAX's name for it.
  std::string source;  // file:line
  double flops = 0;    // The compiler's counts, for one core.
  double bytes_accessed = 0;
};

struct ProfiledOp {
  ProfiledInstruction instruction;
  double count = 0;
  double seconds = 0;  // The mean self time of one execution.
};

// One execution of a module.
struct ProfiledStep {
  struct Entry {
    int op;
    double seconds;  // Self time.
    std::int64_t times = 1;
  };

  std::vector<Entry> entries;
  bool is_ordered = true;  // A table of statistics does not give the order of its ops.
  double seconds = 0;      // With the gaps between ops.
};

struct ProfiledModule {
  std::string name;   // As in "jit_step(123)", with the program's id.
  std::string proto;  // An HloProto, if the profile holds it.
  double executions = 0;
  std::vector<ProfiledOp> ops;
  std::vector<ProfiledOp> sparse_core_ops;  // They overlap the TensorCore's.
  ProfiledStep typical;

  double busy_seconds() const {
    double total = 0;
    for (const ProfiledOp& op : ops) total += op.count * op.seconds;
    return total;
  }
};

struct Profile {
  std::string device;                   // The one that was read, as in "/device:TPU:0".
  std::optional<std::string> chip;      // As the file names it: "TPU v6 Lite".
  int cores = 0;                        // How many ran ops, where the file says.
  bool sums_cores = false;              // Counts are summed over all of a host's cores.
  std::vector<ProfiledModule> modules;  // The busiest first. There is at least one.
  Notices notices;
};

}  // namespace podsim
