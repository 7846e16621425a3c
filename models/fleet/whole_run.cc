#include "models/fleet/whole_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/quantity.h"
#include "engine/base/text.h"
#include "models/fleet/failure_rates.h"

namespace podsim {
namespace {

constexpr double kHopelessGoodput = 0.5;
constexpr double kGainWorthTelling = 1.1;    // In goodput, from a better interval.
constexpr double kLeastGoodput = 1e-100;     // Below it, the run's totals could overflow.
constexpr double kLossWorthAWarning = 3600;  // In seconds. A run of a few steps may well spend most of its time saving.
constexpr double kLongestRun = 5 * kSecondsPerYear;

void warn_of_assumed(const Checkpoints& checkpoints, Notices& notices) {
  std::vector<std::string> assumed = {"spare hardware for each failure"};
  if (!checkpoints.has_host_fails_every()) assumed.emplace_back("TPU v4's failure rates");
  if (!checkpoints.has_restart_time()) assumed.emplace_back("5 min to restart");
  if (!checkpoints.has_host_bandwidth()) assumed.emplace_back("1 GB/s of storage for each host");
  if (!checkpoints.has_storage_bandwidth()) assumed.emplace_back("25 GB/s of storage in all");
  notices.note("assumed_checkpoints",
               "the whole run assumes " + join(assumed) + "; see `checkpoints` in docs/training.md");
}

// Infinite if the run has no end.
double steps_of(const Yield& work) {
  return work.has_total_tokens() && work.tokens() > 0 ? std::ceil(work.total_tokens() / work.tokens()) : HUGE_VAL;
}

// Failures come at a steady rate, and each takes the run back to its last checkpoint. Work of T with a pause of C then
// takes e^(rate x restart) (e^(rate (T + C)) - 1) / rate, as in Daly's model.
class CheckpointCycle {
 public:
  CheckpointCycle(const Yield& work, double step_seconds, const Pod& pod)
      : given_(work.checkpoints()), step_(step_seconds), steps_(steps_of(work)) {
    const Fabric& fabric = pod.fabric;
    const double hosts = static_cast<double>(fabric.hosts_per_slice()) * fabric.slices();
    const double host_rate = given_.has_host_fails_every() ? 1 / given_.host_fails_every() : kHostFailures / kDay;
    rate_ = hosts * host_rate + kCablesPerChip * fabric.chips() * kCableFailures / kDay;

    const auto bytes = static_cast<double>(given_.size());
    const double copying =
        bytes / fabric.chips() / (fabric.spec().pcie_bandwidth() * pod.device.calibration().pcie_efficiency());
    storage_field_ =
        given_.storage_bandwidth() < hosts * given_.host_bandwidth() ? "storage_bandwidth" : "host_bandwidth";
    storing_ = bytes / std::min(given_.storage_bandwidth(), hosts * given_.host_bandwidth());
    in_background_ = given_.async() ? storing_ : 0;
    copy_pause_ = copying / pod.device.calibration().to_host_share() + storing_ - in_background_;
    restart_ = given_.restart_time() + storing_ + copying;
  }

  WholeRun result() const {
    const double work = chosen_work();
    WholeRun run;
    run.set_goodput(goodput(work));
    run.set_checkpoint_bytes(static_cast<double>(given_.size()));
    run.set_checkpoint_every_s(work);
    run.set_checkpoint_pause_s(pause(work));
    run.set_checkpoint_write_s(storing_);
    run.set_restart_s(restart_);
    run.set_failures_per_day(rate_ * kDay);
    return run;
  }

  bool waits_for_storage() const { return pause(chosen_work()) > copy_pause_; }

  double gain_of_best_interval() const { return goodput(best_work()) / goodput(chosen_work()); }

  struct Diagnosis {
    std::string cause;
    std::string remedy;
  };

  // Names the largest loss.
  Diagnosis diagnose() const {
    const double work = chosen_work();
    const double best = best_work();
    const std::string fails = "it fails every " + format_seconds(1 / rate_);
    if (goodput(best) > goodput(work) && (goodput(best) >= kHopelessGoodput || goodput(best) > 2 * goodput(work))) {
      return {
          work > best ? fmt::format("{}, but saves only every {}", fails, format_seconds(work))
                      : fmt::format("it stops for {} to save after every {} of work", format_seconds(pause(work)),
                                    format_seconds(work)),
          fmt::format("save every {:.0f} steps (`checkpoints.every_steps`, or MaxText's `checkpoint_period`), for a "
                      "goodput of {:.3g}%",
                      best / step_, 100 * goodput(best))};
    }
    if (storing_ + in_background_ > std::max(step_, given_.restart_time())) {
      return {fmt::format("{}, and a checkpoint takes {} to write or to read", fails, format_seconds(storing_)),
              fmt::format("raise `checkpoints.{}`, or check `size` and `host_fails_every`", storage_field_)};
    }
    if (step_ > restart_) {
      return {fmt::format("{}, and one step takes {}", fails, format_seconds(step_)),
              "take a smaller batch, or check `checkpoints.host_fails_every`"};
    }
    return {fmt::format("{}, and takes {} to restart", fails, format_seconds(restart_)),
            "lower `checkpoints.restart_time`, use fewer hosts, or check `host_fails_every`"};
  }

  std::string advice_on_waiting() const {
    return fmt::format(
        "a checkpoint takes {} to write but is due after {} of work, so steps wait for storage; save less often, or "
        "raise `checkpoints.{}`",
        format_seconds(storing_), format_seconds(chosen_work()), storage_field_);
  }

 private:
  // Young's interval, or the shortest at which no step waits for storage.
  double best_work() const {
    return step_ *
           std::max({1.0, std::round(std::sqrt(2 * copy_pause_ / rate_) / step_), std::ceil(in_background_ / step_)});
  }

  // A run that is shorter than its interval can lose no more than itself.
  double chosen_work() const {
    if (!given_.has_every() && !given_.has_every_steps()) return best_work();
    const double steps =
        given_.has_every_steps() ? static_cast<double>(given_.every_steps()) : std::round(given_.every() / step_);
    return step_ * std::max(1.0, std::min(steps, steps_));
  }

  // One checkpoint is written at a time, so the next one waits for it.
  double pause(double work) const {
    const bool is_only_one = work >= steps_ * step_;
    const bool is_written_in_time = work >= step_ * std::ceil(in_background_ / step_);
    return copy_pause_ + (is_only_one || is_written_in_time ? 0 : in_background_ - work);
  }

  // A checkpoint protects nothing until it is whole.
  double goodput(double work) const {
    return work * rate_ / (std::exp(rate_ * (restart_ + in_background_)) * std::expm1(rate_ * (work + pause(work))));
  }

  const Checkpoints& given_;
  double step_;
  double steps_;
  double rate_ = 0;                 // Failures per second.
  std::string_view storage_field_;  // The rate that bounds `storing_`.
  double storing_ = 0;
  double in_background_ = 0;
  double copy_pause_ = 0;  // Without any wait for the checkpoint before.
  double restart_ = 0;
};

}  // namespace

WholeRun whole_run_of(const Yield& work, double step_seconds, const Pod& pod, Notices& notices) {
  warn_of_assumed(work.checkpoints(), notices);
  const CheckpointCycle cycle(work, step_seconds, pod);
  WholeRun run = cycle.result();
  const double goodput = run.goodput();
  if (std::isnan(goodput) || goodput < kLeastGoodput) {
    const auto [cause, remedy] = cycle.diagnose();
    throw InputError("workload", "the run never reaches a checkpoint: " + cause, remedy);
  }
  const bool loses_much = steps_of(work) * step_seconds * (1 / goodput - 1) > kLossWorthAWarning;
  const auto warn = [&](std::string_view code) {
    const auto [cause, remedy] = cycle.diagnose();
    notices.warn(code, fmt::format("the whole run takes {:.3g} times as long as its steps, since {}; {}", 1 / goodput,
                                   cause, remedy));
  };
  if (loses_much && goodput < kHopelessGoodput) {
    warn("hopeless_run");
  } else if (cycle.waits_for_storage()) {
    notices.warn("checkpoints_wait", cycle.advice_on_waiting());
  } else if (loses_much && cycle.gain_of_best_interval() > kGainWorthTelling) {
    warn("checkpoint_interval");
  }
  return run;
}

void warn_of_endless_run(const Yield& work, double step_seconds, Notices& notices) {
  const double seconds = steps_of(work) * step_seconds;
  if (!std::isfinite(seconds) || seconds <= kLongestRun) return;
  notices.warn("endless_run",
               fmt::format("the whole run's steps alone take {:.3g} years, at {:.3g} tokens a second; use "
                           "more chips, or check `total_tokens` (or MaxText's `steps`)",
                           seconds / kSecondsPerYear, work.tokens() / step_seconds));
}

}  // namespace podsim
