// The flags and their defaults are those of openxla/xla dcf304bc5d docs/flags_guidance.md, and of MaxText's
// benchmarks/xla_flags_library.py.
#include "models/stacks/xla_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "engine/base/errors.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

struct Switch {
  std::string_view name;
  bool XlaSettings::*setting;
};

// If several flags share a setting, xla_flags_of() writes the first.
constexpr std::array<Switch, 12> kSwitches = {{
    {"xla_tpu_enable_latency_hiding_scheduler", &XlaSettings::hides_latency},
    {"xla_tpu_enable_sparse_core_collective_offload_all_gather", &XlaSettings::offloads_gathers},
    {"xla_tpu_enable_sparse_core_collective_offload_reduce_scatter", &XlaSettings::offloads_scatters},
    {"xla_tpu_enable_sparse_core_collective_offload_all_reduce", &XlaSettings::offloads_sums},
    {"xla_tpu_enable_async_collective_fusion", &XlaSettings::fuses_collectives},
    {"xla_tpu_enable_async_collective_fusion_fuse_all_gather", &XlaSettings::fuses_gathers},
    {"xla_tpu_enable_async_collective_fusion_fuse_all_reduce", &XlaSettings::fuses_sums},
    {"xla_enable_async_all_gather", &XlaSettings::overlaps_gathers},
    {"xla_tpu_enable_async_all_to_all", &XlaSettings::overlaps_all_to_all},
    {"xla_tpu_enable_async_ragged_all_to_all", &XlaSettings::overlaps_all_to_all},
    {"xla_tpu_force_async_all_to_all", &XlaSettings::overlaps_all_to_all},
    {"xla_tpu_enable_ici_ag_pipelining", &XlaSettings::pipelines_gathers},
}};

struct Number {
  std::string_view name;
  double XlaSettings::*setting;
  std::int64_t least;
  std::int64_t most;
};

constexpr std::int64_t kAny = 1'000'000'000'000;
constexpr std::array<Number, 6> kNumbers = {{
    {"xla_tpu_scoped_vmem_limit_kib", &XlaSettings::scoped_vmem_kib, 1, kAny},
    {"xla_tpu_dvfs_p_state", &XlaSettings::clock_state, 0, 7},
    {"xla_jf_spmd_threshold_for_windowed_einsum_mib", &XlaSettings::collective_matmul_mib, 0, kAny},
    {"xla_tpu_scheduler_percent_shared_memory_limit", &XlaSettings::scheduler_percent, 1, 1000},
    {"xla_latency_hiding_scheduler_rerun", &XlaSettings::scheduler_reruns, 0, 100},
    {"xla_tpu_max_hbm_size_mib", &XlaSettings::hbm_mib, 1, kAny},
}};

// The measured steps ran with these turned on, so podsim knows only that case.
constexpr std::array<std::string_view, 4> kOfFusedGathers = {
    "xla_enable_async_all_gather", "xla_tpu_enable_async_collective_fusion_multiple_steps",
    "xla_tpu_overlap_compute_collective_tc", "xla_enable_async_collective_permute"};
constexpr std::array<std::string_view, 2> kOfSeveralSlices = {"xla_tpu_enable_data_parallel_all_reduce_opt",
                                                              "xla_tpu_data_parallel_opt_different_sized_ops"};
constexpr std::array<std::string_view, 3> kOtherwiseAssumed = {"xla_tpu_enable_ag_backward_pipelining",
                                                               "xla_tpu_use_single_sparse_core_for_all_gather_offload",
                                                               "xla_tpu_spmd_rng_bit_generator_unsafe"};

bool is_assumed(std::string_view name) {
  const auto has_it = [&](const auto& names) { return std::ranges::count(names, name) > 0; };
  return has_it(kOfFusedGathers) || has_it(kOfSeveralSlices) || has_it(kOtherwiseAssumed);
}

XlaSettings libtpu_defaults(const Chip& chip) {
  const bool is_recent = chip.generation().starts_with("tpu");  // From tpu7x on.
  return {.offloads_gathers = is_recent,
          .offloads_scatters = is_recent,
          .offloads_sums = is_recent,
          .overlaps_all_to_all = false,
          .scoped_vmem_kib = is_recent ? 32768.0 : 16384.0,
          .clock_state = chip.has_standard_clock() ? XlaSettings::kStandardClock : XlaSettings::kHighestClock};
}

// None for `auto`, which leaves the default.
std::optional<bool> truth_of(std::string_view name, const std::string& value) {
  if (value == "auto") return std::nullopt;
  if (value == "true" || value == "1" || value == "enabled") return true;
  if (value == "false" || value == "0" || value == "disabled") return false;
  throw InputError("", fmt::format("--{} is {}", name, in_quotes(value)), "write true or false");
}

// Returns whether podsim models the flag.
bool apply_flag(const std::string& name, const std::string& value, XlaSettings& settings) {
  if (const auto* flag = std::ranges::find(kSwitches, name, &Switch::name); flag != kSwitches.end()) {
    // Any of the flags for all-to-alls lets them overlap.
    const bool stays = flag->setting == &XlaSettings::overlaps_all_to_all && settings.overlaps_all_to_all;
    settings.*flag->setting = truth_of(name, value).value_or(settings.*flag->setting) || stays;
    return true;
  }
  const auto* flag = std::ranges::find(kNumbers, name, &Number::name);
  if (flag == kNumbers.end())
    return name.starts_with("xla_dump") || (is_assumed(name) && truth_of(name, value) != false);
  const auto number = to_integer(value);
  if (number == -1) return true;  // It asks for the default.
  if (!number || *number < flag->least || *number > flag->most) {
    throw InputError("", fmt::format("--{} is {}", name, in_quotes(value)),
                     flag->most == kAny ? fmt::format("give a whole number from {} up", flag->least)
                                        : fmt::format("give a whole number from {} to {}", flag->least, flag->most));
  }
  settings.*flag->setting = static_cast<double>(*number);
  return true;
}

// Returns the names of those that podsim does not model.
std::vector<std::string> apply_flags(const std::string& flags, XlaSettings& settings) {
  std::vector<std::string> ignored;
  std::map<std::string, std::string> last_values;
  std::istringstream words(flags);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    const std::size_t dashes = std::min(word.find_first_not_of('-'), word.size());
    std::string name = word.substr(dashes, equals - dashes);
    const bool is_negated = equals == std::string::npos && name.starts_with("noxla");
    if (is_negated) name.erase(0, 2);
    const std::string value =
        equals != std::string::npos ? lower_case(word.substr(equals + 1)) : (is_negated ? "false" : "true");
    if (dashes == 0) ignored.push_back(printable(word.substr(0, equals)));
    if (dashes > 0) last_values[name] = value;
  }
  for (const auto& [name, value] : last_values) {
    if (!apply_flag(name, value, settings)) ignored.push_back("--" + printable(name));
  }
  return ignored;
}

}  // namespace

bool XlaSettings::is_offloaded(Collective::Kind kind) const {
  return (kind == Collective::ALL_GATHER && offloads_gathers) ||
         (kind == Collective::REDUCE_SCATTER && offloads_scatters) || (kind == Collective::ALL_REDUCE && offloads_sums);
}

bool XlaSettings::blocks(Collective::Kind kind) const {
  if (!hides_latency) return true;
  if (is_offloaded(kind)) return false;
  switch (kind) {
    case Collective::ALL_GATHER: return !(overlaps_gathers && fuses_collectives && fuses_gathers);
    case Collective::ALL_REDUCE: return !(fuses_collectives && fuses_sums);
    case Collective::REDUCE_SCATTER: return true;
    case Collective::ALL_TO_ALL: return !overlaps_all_to_all;
    default: return false;
  }
}

XlaSettings xla_settings_of(const Stack& stack, const Chip& chip) {
  const bool offloads = stack.overlap_reductions();
  if (!stack.has_flags())
    return {.offloads_gathers = offloads, .offloads_scatters = offloads, .offloads_sums = offloads};
  XlaSettings settings = libtpu_defaults(chip);
  apply_flags(stack.flags(), settings);
  if (chip.sparse_cores() == 0) settings.offloads_gathers = settings.offloads_scatters = settings.offloads_sums = false;
  if (!chip.has_standard_clock()) settings.clock_state = XlaSettings::kHighestClock;
  return settings;
}

void check_xla_flags(const std::string& flags, Notices& notices) {
  XlaSettings settings;
  if (const auto ignored = apply_flags(flags, settings); !ignored.empty())
    notices.warn("ignored_flag", "podsim ignores these flags of XLA's, which may change the cost: " + join(ignored));
}

// Recipes give 96 of v6e's 128 MiB, and all 64 MiB of tpu7x's. Most of v4's on-chip memory is CMEM, not VMEM.
double launched_vmem_kib(const XlaSettings& settings, const Chip& chip) {
  constexpr double kLeast = 65536;
  if (!std::isinf(settings.scoped_vmem_kib)) return settings.scoped_vmem_kib;
  if (chip.generation().starts_with("v4")) return libtpu_defaults(chip).scoped_vmem_kib;
  const double of_a_core = static_cast<double>(chip.on_chip_memory()) / std::max(1, chip.tensor_cores()) / 1024;
  return std::floor(std::max(0.75 * of_a_core, std::min(of_a_core, kLeast)));
}

std::string xla_flags_of(XlaSettings settings, const Chip& chip, bool crosses_slices) {
  XlaSettings said = libtpu_defaults(chip);
  settings.scoped_vmem_kib = launched_vmem_kib(settings, chip);
  std::vector<std::string> flags;
  for (const Number& flag : kNumbers) {
    if (settings.*flag.setting != said.*flag.setting)
      flags.push_back(fmt::format("--{}={:.0f}", flag.name, settings.*flag.setting));
  }
  for (const Switch& flag : kSwitches) {
    if (std::exchange(said.*flag.setting, settings.*flag.setting) != settings.*flag.setting)
      flags.push_back(fmt::format("--{}={}", flag.name, settings.*flag.setting));
  }
  const auto turn_on = [&](const auto& names) {
    for (const std::string_view name : names) flags.push_back(fmt::format("--{}=true", name));
  };
  if (!settings.offloads_gathers && !settings.blocks(Collective::ALL_GATHER)) turn_on(kOfFusedGathers);
  if (crosses_slices) turn_on(kOfSeveralSlices);
  return join(flags, " ");
}

}  // namespace podsim
