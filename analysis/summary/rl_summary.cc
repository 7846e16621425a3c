#include "analysis/summary/rl_summary.h"

#include <algorithm>

#include "analysis/summary/ranges.h"
#include "models/rl/trainer_program.h"

namespace podsim {
namespace {

std::int64_t peak_of(const PlacedJob& job, const RunSubject& run, const RunRecord& record) {
  std::int64_t peak = 0;
  for (int rank = 0; rank < job.placement.devices(); ++rank)
    peak = std::max(peak, record.devices[run.folding.devices.class_of(job.placement.device_of(rank))].memory.hbm_peak);
  return peak;
}

}  // namespace

void describe_rl(const RunSubject& run, const RunRecord& record, const serving::Deployment& sampler,
                 const serving::Record& sampled, Summary& summary) {
  using enum rl::Job;
  const auto timed = [&](const char* label) {
    return record.timed.contains(label) ? to_seconds(record.timed.at(label)) : 0;
  };
  RlSummary& own = *summary.mutable_rl();
  const double trained = to_seconds(record.job_times[kTrainerJob].second);
  own.set_generate_s(to_seconds(sampled.time));
  own.set_reference_s(timed(rl::kScoring));
  own.set_train_s(trained - timed(rl::kWaitForSamples) - own.reference_s());
  own.set_sync_s(to_seconds(record.time - record.job_times[kSyncJob].first));
  own.set_trainer_idle(1 - (own.reference_s() + own.train_s()) / summary.time_s());
  own.set_sampler_idle(std::max(0.0, 1 - sampled.work.seconds / sampler.site().layout.rows() / summary.time_s()));
  own.set_preemptions(sampled.preemptions);
  own.set_trainer_chips(run.jobs[kTrainerJob].pod->fabric.chips());
  own.set_sampler_chips(run.jobs[kSamplerJob].pod->fabric.chips());
  own.set_trainer_mesh(run.jobs[kTrainerJob].placement.text());
  own.set_sampler_mesh(run.jobs[kSamplerJob].placement.text());
  own.set_trainer_hbm_peak_bytes(peak_of(run.jobs[kTrainerJob], run, record));
  own.set_sampler_hbm_peak_bytes(peak_of(run.jobs[kSamplerJob], run, record));

  // The step is as long as the side that ends last, with that side's waits for the other.
  const double sampling = own.generate_s() > trained ? own.generate_s() : timed(rl::kWaitForSamples);
  add_ranges(spread_of_rl(run.pod, sampling / summary.time_s(), own.sync_s() / summary.time_s()), summary);
}

}  // namespace podsim
