#include "analysis/timeline/timeline_recorder.h"

#include <fmt/core.h>

namespace podsim {
namespace {

constexpr std::size_t kMostBuffers = 20'000;
constexpr double kMostCells = 1e9;  // Of four bytes each.

}  // namespace

TimelineRecorder::TimelineRecorder(const FoldedRun& run, const TimelineOptions& options)
    : usage_(run.cut_resource() + 1, run.rows(), options.bins()),
      spans_(options.max_spans()),
      later_at_peak_(run.rows()) {
  const double columns = run.cut_resource() + 2.0 * run.rows();
  if (columns * options.bins() <= kMostCells) return;
  throw InputError(
      "bins",
      fmt::format("{} bins of {:.0f} series pass the timeline's limit of {:g} values", options.bins(), columns,
                  kMostCells),
      fmt::format("set options.bins to {:.0f} or fewer, or run with --no-timeline", std::floor(kMostCells / columns)));
}

void TimelineRecorder::add_buffer(const Buffer& buffer) {
  ++buffers_seen_;
  if (buffers_.size() < kMostBuffers) return buffers_.push_back(buffer);
  if (buffer.peak == 0) return;
  std::vector<Buffer>& at_peak = later_at_peak_[buffer.row];
  if (!at_peak.empty() && at_peak.front().peak != buffer.peak) at_peak.clear();
  at_peak.push_back(buffer);
}

void TimelineRecorder::finish(Duration end) {
  usage_.finish(end);
  spans_.finish(end);
  for (const std::vector<Buffer>& at_peak : later_at_peak_)
    buffers_.insert(buffers_.end(), at_peak.begin(), at_peak.end());
}

}  // namespace podsim
