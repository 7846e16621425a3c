#pragma once

#include <cmath>
#include <string>

#include "engine/base/notices.h"
#include "models/stacks/stack.pb.h"

namespace podsim {

// What XLA's flags decide, each in its flag's own unit. The defaults are those of an ideal system.
struct XlaSettings {
  static constexpr double kUsualSchedulerPercent = 95;
  static constexpr double kNoCollectiveMatmul = 1e6;  // The threshold by which recipes turn it off.
  static constexpr double kStandardClock = 3;
  static constexpr double kHighestClock = 7;

  bool hides_latency = true;

  // SparseCores run these collectives, beside the TensorCore.
  bool offloads_gathers = true;
  bool offloads_scatters = true;
  bool offloads_sums = true;

  // Otherwise the TensorCore may advance them from within its fusions.
  bool fuses_collectives = true;
  bool fuses_gathers = true;
  bool fuses_sums = false;

  bool overlaps_gathers = true;
  bool overlaps_all_to_all = true;
  bool pipelines_gathers = false;  // A loop gathers its weights a trip early.

  double collective_matmul_mib = 256;                 // The least array that a collective matmul is made for.
  double scheduler_percent = kUsualSchedulerPercent;  // Of HBM. Above it, the scheduler gives up overlap.
  double scheduler_reruns = 1;
  double hbm_mib = HUGE_VAL;          // What rematerialisation aims at, if HBM is larger.
  double scoped_vmem_kib = HUGE_VAL;  // What one op may use of a core's VMEM.
  double clock_state = kHighestClock;

  bool is_offloaded(Collective::Kind kind) const;

  // Whether the core stands still during such a collective.
  bool blocks(Collective::Kind kind) const;
};

// The settings of the stack's `flags`. Without that field, they are those of Google's recipes.
XlaSettings xla_settings_of(const Stack& stack, const Chip& chip);

// Warns of the flags that podsim cannot model. Throws an InputError that its caller places.
void check_xla_flags(const std::string& flags, Notices& notices);

// The scoped VMEM that a launch with these settings has.
double launched_vmem_kib(const XlaSettings& settings, const Chip& chip);

// The flags that give these settings, and those that the measured steps ran with.
std::string xla_flags_of(XlaSettings settings, const Chip& chip, bool crosses_slices);

}  // namespace podsim
