#include "models/fleet/fleet.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "engine/base/text.h"
#include "engine/sim/time.h"
#include "models/fleet/cube_allocator.h"
#include "topology/placement/slice_rules.h"

namespace podsim {
namespace {

constexpr double kMostEvents = 1e8;
constexpr double kAssumedRepair = kDay;  // Repair times are not published.

// Returns how many events one such part is expected to have.
double complete_part(FleetWorkload::Part& part, const char* name, double daily_failures, double horizon,
                     std::vector<std::string>& assumed) {
  if (!part.has_fails_every()) part.set_fails_every(kDay / daily_failures);
  if (part.has_availability()) {
    if (part.has_repair_time()) throw InputError(name, "both `repair_time` and `availability` are given", "keep one");
    part.set_repair_time(part.fails_every() * (1 / part.availability() - 1));
    part.clear_availability();
  }
  if (!part.has_repair_time()) {
    assumed.emplace_back(name);
    part.set_repair_time(kAssumedRepair);
  }
  return 1 + 2 * horizon / (part.fails_every() + part.repair_time());
}

void check_job(const FleetWorkload::Job& job, const Fabric& pod, Notices& notices) {
  const Shape shape = Shape::parse(job.shape());
  const int side = pod.spec().cube_side();
  if (!is_whole_cubes(pod.spec(), shape) || shape.count() > pod.chips_per_slice()) {
    throw InputError(
        "", fmt::format("a job of {} cannot be made of this pod's cubes", shape.text()),
        fmt::format("its sides must be multiples of {}, and it may have up to {} chips", side, pod.chips_per_slice()));
  }
  if (!CubeAllocator(in_cubes(pod.shape(), side), side, false).take(in_cubes(shape, side))) {
    notices.warn("job_never_fits",
                 fmt::format("with fixed wiring, a job of {} never fits in {}", shape.text(), pod.shape().text()));
  }
}

// Student's interval, cut to the values that the measure can take: 0 to `most`.
template <typename Measure>
FleetSummary::Estimate estimate(const std::vector<PodLife>& lives, double most, Measure measure) {
  const auto count = static_cast<double>(lives.size());
  double mean = 0;
  for (const PodLife& life : lives) mean += measure(life);
  mean /= count;
  double variance = 0;
  for (const PodLife& life : lives) variance += std::pow(measure(life) - mean, 2) / (count - 1);
  const double margin = quantile(boost::math::students_t(count - 1), 0.975) * std::sqrt(variance / count);
  FleetSummary::Estimate result;
  result.set_mean(std::clamp(mean, 0.0, most));
  result.set_low(std::clamp(mean - margin, 0.0, most));
  result.set_high(std::clamp(mean + margin, 0.0, most));
  return result;
}

FleetSummary::Wiring summarize_wiring(const std::vector<PodLife>& lives, double pod_chip_seconds) {
  const auto sum = [](const std::vector<double>& series) { return std::accumulate(series.begin(), series.end(), 0.0); };
  const auto of_wanted = [&](const PodLife& life, const std::vector<double>& series) {
    return sum(life.wanted) > 0 ? sum(series) / sum(life.wanted) : 1;
  };
  FleetSummary::Wiring wiring;
  *wiring.mutable_goodput() = estimate(lives, 1, [&](const PodLife& life) { return of_wanted(life, life.kept); });
  *wiring.mutable_availability() = estimate(lives, 1, [&](const PodLife& life) { return of_wanted(life, life.held); });
  *wiring.mutable_waiting_s() =
      estimate(lives, HUGE_VAL, [](const PodLife& life) { return life.waiting_seconds / std::max(1, life.jobs); });
  *wiring.mutable_utilization() =
      estimate(lives, 1, [&](const PodLife& life) { return sum(life.kept) / pod_chip_seconds; });
  *wiring.mutable_interruptions() =
      estimate(lives, HUGE_VAL, [](const PodLife& life) { return static_cast<double>(life.interruptions); });
  return wiring;
}

}  // namespace

void complete_fleet(FleetWorkload& workload, const Fabric& pod, Notices& notices) {
  if (!pod.is_optical() || pod.slices() > 1)
    throw InputError("", "a fleet needs one pod of whole cubes", "use a system such as slice: v4-8192");
  const double horizon = workload.horizon();
  if (horizon > to_seconds(kTimeLimit))
    throw InputError("horizon", "the horizon is past the limit of 100 days", "use more seeds in place of more days");
  std::vector<std::string> assumed;
  double events =
      pod.hosts_per_slice() * complete_part(*workload.mutable_host(), "host", kHostFailures, horizon, assumed);
  events +=
      kCablesPerChip * pod.chips() * complete_part(*workload.mutable_link(), "link", kCableFailures, horizon, assumed);
  events += OpticalPod::switch_count(pod.spec().cube_side()) *
            complete_part(*workload.mutable_optical_switch(), "optical_switch", kSwitchFailures, horizon, assumed);
  if (!assumed.empty()) {
    notices.note("assumed_repair_time",
                 fmt::format("no repair time is published for a failed {}; a day is assumed", join(assumed, " or ")));
  }
  for (int i = 0; i < workload.jobs_size(); ++i) {
    FleetWorkload::Job& job = *workload.mutable_jobs(i);
    within(fmt::format("jobs[{}].shape", i), [&] { check_job(job, pod, notices); });
    if (!job.has_count()) job.set_count(job.has_every() ? 0 : 1);
    if (job.count() == 0 && !job.has_every())
      throw InputError(fmt::format("jobs[{}].count", i), "no such job ever arrives",
                       "give a `count` above 0, or `every`");
    events += 10 * (job.count() + (job.has_every() ? horizon / job.every() : 0));
  }
  if (events * workload.seeds() > kMostEvents) {
    throw InputError("",
                     fmt::format("about {:.2g} failures and arrivals pass the limit of {:g}", events * workload.seeds(),
                                 kMostEvents),
                     "use fewer seeds, or a shorter horizon");
  }
}

FleetOutcome run_fleet(const FleetWorkload& workload, const Fabric& pod, int bins,
                       const std::function<void(double)>& progress) {
  FleetOutcome outcome;
  for (int i = 0; i < workload.seeds(); ++i) {
    outcome.optical.push_back(live(workload, pod, true, workload.seed() + i, bins));
    outcome.fixed.push_back(live(workload, pod, false, workload.seed() + i, bins));
    if (progress) progress((i + 1.0) / workload.seeds());
  }
  *outcome.summary.mutable_optical() = summarize_wiring(outcome.optical, pod.chips() * workload.horizon());
  *outcome.summary.mutable_fixed() = summarize_wiring(outcome.fixed, pod.chips() * workload.horizon());
  return outcome;
}

}  // namespace podsim
