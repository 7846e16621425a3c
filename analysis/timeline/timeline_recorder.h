#pragma once

#include "analysis/timeline/span_log.h"
#include "analysis/timeline/timeline.pb.h"
#include "analysis/timeline/usage_bins.h"
#include "models/pod/folded_run.h"

namespace podsim {

// Keeps what a timeline needs of a run, in bounded memory.
class TimelineRecorder final : public RunObserver {
 public:
  // Errors name fields of `options`.
  TimelineRecorder(const FoldedRun& run, const TimelineOptions& options);

  void set_load(Duration now, ResourceId resource, double load) override { usage_.set_load(now, resource, load); }
  void set_memory(Duration now, int row, std::int64_t bytes) override { usage_.set_level(now, row, bytes); }
  SpanId open_span(Duration now, int row, int step, SpanId cause) override {
    return spans_.open(now, row, step, cause);
  }
  void close_span(Duration now, SpanId span) override { spans_.close(now, span); }
  void add_buffer(const Buffer& buffer) override;

  void finish(Duration end);

  const UsageBins& usage() const { return usage_; }
  const SpanLog& spans() const { return spans_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  std::int64_t buffers_left_out() const { return buffers_seen_ - std::ssize(buffers_); }

 private:
  UsageBins usage_;
  SpanLog spans_;
  std::vector<Buffer> buffers_;
  std::vector<std::vector<Buffer>> later_at_peak_;  // By row, once buffers_ is full.
  std::int64_t buffers_seen_ = 0;
};

}  // namespace podsim
