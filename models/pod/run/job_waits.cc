#include "models/pod/run/job_waits.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"

namespace podsim {

JobWaits::JobWaits(const FoldedPlan& plan) : plan_(plan), jobs_(plan.jobs.size()) {
  const ResolvedProgram& program = plan.program;
  for (int job = 0; job < std::ssize(jobs_); ++job) {
    OpId first = job == 0 ? OpId() : program.job_ends[job - 1];
    if (to_duration(plan.jobs[job].wait_for_start.delay()) > Duration::zero()) ++first;
    for (std::size_t i = 0; i < plan.jobs[job].waits_for_jobs.size(); ++i, ++first)
      jobs_[job].follows.push_back(program.ops[first].awaited_job.value_or(job));
  }
  for (DeviceClassId device; !jobs_.empty() && device < plan.folding.devices.count(); ++device) {
    for (const OpId op : plan.op_list(device)) {
      if (program.ops[op].ends_job) ++jobs_[program.job_of(op).value_or(0)].unfinished;
    }
  }
}

bool JobWaits::arrive(IssuedOpId issued, DeviceClassId device, OpId op) {
  const ResolvedOp& wait = plan_.program.ops[op];
  Job& job = jobs_[wait.awaited_job.value_or(0)];
  const int parts = wait.spec->wait_for_job().parts();
  const double wanted = std::min(1.0, static_cast<double>(++arrivals_[{op, device}]) / parts);
  if (job.share >= wanted) return true;
  if (wait.awaited_job == plan_.program.job_of(op)) {
    job.hosts.push_back(issued);
  } else {
    job.waiting.emplace(wanted, issued);
  }
  return false;
}

bool JobWaits::end_program(int job) { return --jobs_[job].unfinished == 0; }

std::vector<IssuedOpId> JobWaits::advance(int job, double share, Duration now) {
  Job& own = jobs_[job];
  own.share = share;
  std::vector<IssuedOpId> released;
  if (share == 1) {
    own.end = now;
    released.swap(own.hosts);
  }
  while (!own.waiting.empty() && own.waiting.begin()->first <= share)
    released.push_back(own.waiting.extract(own.waiting.begin()).mapped());
  return released;
}

Duration JobWaits::start_of(int job) const {
  Duration start = to_duration(plan_.jobs[job].wait_for_start.delay());
  for (const int earlier : jobs_[job].follows) start = std::max(start, jobs_[earlier].end.value_or(start));
  return start;
}

std::vector<std::string> JobWaits::waits() const {
  std::vector<std::string> lines;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    if (!jobs_[job].waiting.empty())
      lines.push_back(fmt::format("another job waits for {}, which cannot end", in_quotes(plan_.jobs[job].name)));
  }
  return lines;
}

// A job that no other waits for ends with the last of its devices.
void JobWaits::close(RunRecord& record) const {
  for (int job = 0; job < std::ssize(jobs_); ++job) {
    const Placement& placement = plan_.jobs[job].placement;
    Duration last = start_of(job);
    for (int rank = 0; rank < placement.devices(); ++rank)
      last = std::max(last, record.devices[plan_.folding.devices.class_of(placement.device_of(rank))].end);
    record.job_times.emplace_back(start_of(job), jobs_[job].end.value_or(last));
  }
}

}  // namespace podsim
