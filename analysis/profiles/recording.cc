#include "analysis/profiles/recording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "engine/base/text.h"

namespace podsim {
namespace {

using Event = Recording::Event;

constexpr double kPicosecond = 1e-12;

// A trace rounds its times, so a loop's last op may seem to end this long after the loop.
constexpr std::int64_t kRoundingPs = 2000;

// A module's first or last execution is left out of the mean times if it is this much slower than the typical one.
constexpr double kSlowExecution = 1.25;

void sort_outermost_first(Recording::Line& line) {
  const auto is_before = [](const Event& a, const Event& b) {
    return std::pair(a.start_ps, b.duration_ps) < std::pair(b.start_ps, a.duration_ps);
  };
  if (!std::is_sorted(line.begin(), line.end(), is_before)) std::stable_sort(line.begin(), line.end(), is_before);
}

// Takes the time of enclosed events out of each event's duration.
void keep_self_times(Recording::Line& line) {
  sort_outermost_first(line);
  std::vector<std::pair<Event*, std::int64_t>> open;  // With their ends.
  for (Event& event : line) {
    while (!open.empty() && (event.start_ps >= open.back().second || event.end_ps() > open.back().second + kRoundingPs))
      open.pop_back();
    if (!open.empty()) {
      std::int64_t& outer = open.back().first->duration_ps;
      outer = std::max<std::int64_t>(0, outer - event.duration_ps);
    }
    open.emplace_back(&event, event.end_ps());
  }
}

// Some profiles name an op by its whole text.
void shorten_name(ProfiledInstruction& instruction) {
  const std::size_t end = instruction.name.find(" = ");
  if (end == std::string::npos) return;
  if (instruction.text.empty()) instruction.text = instruction.name;
  instruction.name.resize(end);
  if (instruction.name.starts_with('%')) instruction.name.erase(0, 1);
}

class ModuleSorter {
 public:
  explicit ModuleSorter(Recording recording) : recording_(std::move(recording)) {}

  std::vector<ProfiledModule> run() {
    std::ranges::for_each(recording_.instructions, shorten_name);
    sort_outermost_first(recording_.executions);
    for (const std::string& name : recording_.module_names) modules_.push_back({.name = name});
    keep_self_times(recording_.ops);
    choose_typical_executions();
    add_ops(recording_.ops, &ProfiledModule::ops);
    // The SparseCores of a device share each op, so one of them stands for all.
    if (!recording_.sparse_core_ops.empty()) {
      Recording::Line& line = recording_.sparse_core_ops.begin()->second;
      keep_self_times(line);
      add_ops(line, &ProfiledModule::sparse_core_ops);
    }
    std::erase_if(modules_, [](const ProfiledModule& module) { return module.ops.empty(); });
    return std::move(modules_);
  }

 private:
  enum class Standing : std::uint8_t { kOrdinary, kTypical, kSlow };

  struct Tally {
    int index = 0;
    double steady_count = 0;
    double steady_seconds = 0;
    double seconds = 0;
  };

  std::optional<std::size_t> execution_at(std::int64_t time) const {
    const Recording::Line& all = recording_.executions;
    const auto next = std::partition_point(all.begin(), all.end(), [&](const Event& e) { return e.start_ps <= time; });
    if (next == all.begin() || time > std::prev(next)->end_ps()) return std::nullopt;
    return next - all.begin() - 1;
  }

  bool holds_ops(const Event& execution) const {
    const Recording::Line& ops = recording_.ops;
    const auto first =
        std::partition_point(ops.begin(), ops.end(), [&](const Event& op) { return op.start_ps < execution.start_ps; });
    return first != ops.end() && first->start_ps < execution.end_ps();
  }

  // The typical execution is the median one. The first and last, which the profiler's start and stop disturb, are no
  // candidates if there are others.
  void choose_typical_executions() {
    const Recording::Line& all = recording_.executions;
    standings_.resize(all.size());
    std::vector<std::vector<std::size_t>> by_module(modules_.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      ++modules_[all[i].subject].executions;
      if (holds_ops(all[i])) by_module[all[i].subject].push_back(i);
    }
    for (std::vector<std::size_t>& own : by_module) {
      if (own.empty()) continue;
      const std::array ends = {own.front(), own.back()};
      if (own.size() > 2) own = std::vector(own.begin() + 1, own.end() - 1);
      std::stable_sort(own.begin(), own.end(), [&](auto a, auto b) { return all[a].duration_ps < all[b].duration_ps; });
      const std::size_t typical = own[(own.size() - 1) / 2];
      const auto typical_ps = static_cast<double>(all[typical].duration_ps);
      for (const std::size_t end : ends) {
        if (static_cast<double>(all[end].duration_ps) > kSlowExecution * typical_ps) standings_[end] = Standing::kSlow;
      }
      standings_[typical] = Standing::kTypical;
      modules_[all[typical].subject].typical.seconds = typical_ps * kPicosecond;
    }
  }

  // An op that no execution encloses, as where the profile began within one, goes to a module that runs the same
  // instruction, or else to the one with its program's id.
  int module_of_stray(int instruction) {
    const auto [known, is_new] = homes_.try_emplace(instruction);
    if (!is_new) return known->second;
    const std::string suffix = "(" + recording_.program_ids[instruction] + ")";
    const auto found = std::find_if(modules_.begin(), modules_.end(),
                                    [&](const ProfiledModule& module) { return module.name.ends_with(suffix); });
    known->second = static_cast<int>(found - modules_.begin());
    if (found == modules_.end()) modules_.push_back({.name = "unknown" + suffix});
    return known->second;
  }

  void add_ops(const Recording::Line& line, std::vector<ProfiledOp> ProfiledModule::*list) {
    std::unordered_map<std::int64_t, Tally> tallies;  // By module and instruction.
    const auto add = [&](const Event& event, int module, Standing standing) {
      std::vector<ProfiledOp>& ops = modules_[module].*list;
      const auto [entry, is_new] = tallies.try_emplace(std::int64_t{module} << 32 | event.subject);
      Tally& tally = entry->second;
      if (is_new) {
        tally.index = static_cast<int>(ops.size());
        ops.push_back({recording_.instructions[event.subject]});
        homes_.try_emplace(event.subject, module);
      }
      const double seconds = static_cast<double>(event.duration_ps) * kPicosecond;
      ProfiledOp& op = ops[tally.index];
      ++op.count;
      tally.seconds += seconds;
      if (standing != Standing::kSlow) {
        ++tally.steady_count;
        tally.steady_seconds += seconds;
      }
      op.seconds = tally.steady_count > 0 ? tally.steady_seconds / tally.steady_count : tally.seconds / op.count;
      if (standing == Standing::kTypical && list == &ProfiledModule::ops)
        modules_[module].typical.entries.push_back({tally.index, seconds});
    };
    std::vector<const Event*> strays;
    for (const Event& event : line) {
      if (const auto execution = execution_at(event.start_ps)) {
        add(event, recording_.executions[*execution].subject, standings_[*execution]);
      } else {
        strays.push_back(&event);
      }
    }
    // Where no execution of a module was recorded, all its ops stand for one.
    for (const Event* event : strays) {
      const int module = module_of_stray(event->subject);
      add(*event, module, modules_[module].executions == 0 ? Standing::kTypical : Standing::kOrdinary);
    }
  }

  Recording recording_;
  std::vector<ProfiledModule> modules_;
  std::vector<Standing> standings_;     // Of each execution.
  std::unordered_map<int, int> homes_;  // A module for each instruction.
};

}  // namespace

std::vector<ProfiledModule> modules_of(Recording recording) { return ModuleSorter(std::move(recording)).run(); }

Event checked_event(double start_ps, double duration_ps, int subject) {
  constexpr double kLongestPs = 0x1p61;  // 26 days.
  if (!(std::abs(start_ps) < kLongestPs && duration_ps >= 0 && duration_ps < kLongestPs))
    throw InputError("", "an event has a negative or impossibly large time", "record the profile again");
  return {std::llround(start_ps), std::llround(duration_ps), subject};
}

std::optional<DevicePlane> device_plane(std::string_view name) {
  constexpr std::string_view kPrefix = "/device:TPU:";
  const std::size_t at = name.find(kPrefix);
  if (at == std::string_view::npos) return std::nullopt;
  name.remove_prefix(at + kPrefix.size());
  const auto device = to_integer(name.substr(0, name.find(' ')));
  if (!device || *device < 0 || *device > std::numeric_limits<int>::max()) return std::nullopt;
  return DevicePlane{static_cast<int>(*device), name.find("SparseCore") != std::string_view::npos};
}

int choose_device(const std::vector<int>& busy, std::optional<int> asked, const std::vector<std::string>& planes) {
  if (busy.empty()) {
    const auto has = [&](std::string_view part) {
      return std::any_of(planes.begin(), planes.end(),
                         [&](const std::string& name) { return name.find(part) != std::string::npos; });
    };
    if (has("/device:GPU")) throw InputError("", "this is a profile of GPUs", "podsim reads profiles of TPUs");
    if (has("/device:TPU"))
      throw InputError("", "no op ran on a TPU while this profile was recorded",
                       "call block_until_ready() on a step's result before the trace ends");
    throw InputError("", "this profile holds only the CPU's threads, and no TPU",
                     "record it on a TPU, with jax.profiler.trace");
  }
  if (!asked) return *std::min_element(busy.begin(), busy.end());
  if (std::find(busy.begin(), busy.end(), *asked) != busy.end()) return *asked;
  throw InputError("device", fmt::format("this profile has no ops of device {}", *asked),
                   fmt::format("its devices are {}", fmt::join(busy, ", ")));
}

InputError damaged_profile(std::string_view form) {
  return {"", fmt::format("this {} is cut off or damaged", form), "copy the file again, or record the profile again"};
}

}  // namespace podsim
