#include "models/fleet/whole_run.h"

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "models/fleet/failure_rates.h"

namespace podsim {
namespace {

void warn_of_assumed(const Checkpoints& checkpoints, Notices& notices) {
  std::vector<std::string> assumed = {"spare hardware for each failure"};
  if (!checkpoints.has_host_fails_every()) assumed.emplace_back("TPU v4's failure rates");
  if (!checkpoints.has_restart_time()) assumed.emplace_back("5 min to restart");
  if (!checkpoints.has_host_bandwidth()) assumed.emplace_back("1 GB/s of storage for each host");
  notices.note("assumed_checkpoints",
               "the whole run assumes " + join(assumed) + "; see `checkpoints` in docs/training.md");
}

}  // namespace

// Failures come at a steady rate, and each takes the run back to its last checkpoint. Work of T with a pause of C then
// takes e^(rate x restart) (e^(rate (T + C)) - 1) / rate, as in Daly's model.
WholeRun whole_run_of(const Checkpoints& checkpoints, double step_seconds, const Pod& pod, Notices& notices) {
  warn_of_assumed(checkpoints, notices);
  const Fabric& fabric = pod.fabric;
  const double hosts = static_cast<double>(fabric.hosts_per_slice()) * fabric.slices();
  const double host_rate =
      checkpoints.has_host_fails_every() ? 1 / checkpoints.host_fails_every() : kHostFailures / kDay;
  const double rate = hosts * host_rate + kCablesPerChip * fabric.chips() * kCableFailures / kDay;

  const auto bytes = static_cast<double>(checkpoints.size());
  const double copying =
      bytes / fabric.chips() / (fabric.spec().pcie_bandwidth() * pod.device.calibration().pcie_efficiency());
  const double storing = bytes / hosts / checkpoints.host_bandwidth();
  const double pause = copying / pod.device.calibration().to_host_share() + (checkpoints.async() ? 0 : storing);
  const double in_background = checkpoints.async() ? storing : 0;
  const double restart = checkpoints.restart_time() + storing + copying;

  double wanted = checkpoints.has_every() ? checkpoints.every() : std::sqrt(2 * pause / rate);
  if (checkpoints.has_every_steps()) wanted = static_cast<double>(checkpoints.every_steps()) * step_seconds;
  // One checkpoint is written at a time, and protects nothing until it is whole.
  const double work = std::max(1.0, std::round(std::max(wanted, in_background) / step_seconds)) * step_seconds;
  const double seconds = std::exp(rate * (restart + in_background)) * std::expm1(rate * (work + pause)) / rate;
  if (!std::isfinite(seconds)) {
    throw InputError("workload", "failures come so often that the run never reaches a checkpoint",
                     "check `host_fails_every`, `every` and `host_bandwidth` under `checkpoints`");
  }

  WholeRun run;
  run.set_goodput(work / seconds);
  run.set_checkpoint_bytes(bytes);
  run.set_checkpoint_every_s(work);
  run.set_checkpoint_pause_s(pause);
  run.set_restart_s(restart);
  run.set_failures_per_day(rate * kDay);
  return run;
}

}  // namespace podsim
