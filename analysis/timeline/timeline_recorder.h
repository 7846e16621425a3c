#pragma once

#include <unordered_map>

#include "analysis/timeline/memory_holders.h"
#include "analysis/timeline/selection.h"
#include "analysis/timeline/span_log.h"
#include "analysis/timeline/usage_bins.h"
#include "engine/base/notices.h"

namespace podsim {

// Keeps what a timeline needs of a run, in bounded memory.
class TimelineRecorder final : public RunObserver {
 public:
  // Over all devices and the whole run, whatever is selected.
  struct OpTotal {
    double executions = 0;
    double seconds = 0;
    double slowest = 0;  // Of communication: the mean time of one execution, on the device where that is longest.
    Duration on_critical_path{};
  };

  // Errors name fields of `options`.
  TimelineRecorder(RunSubject run, const TimelineOptions& options);

  void set_load(Duration now, ResourceId resource, double load) override;
  void set_memory(Duration now, DeviceClassId device, std::int64_t bytes) override;
  SpanId open_span(Duration now, DeviceClassId device, OpId op, Cause cause) override {
    return spans_.open(now, now, device, op, cause);
  }
  void close_span(Duration now, SpanId id) override;
  SpanId add_span(Duration now, Duration start, Duration end, DeviceClassId device, OpId op, Cause cause) override;
  void hold_span(Duration now, Duration until, SpanId id) override { spans_.hold(now, until, id); }
  Duration end_of_bin(Duration time) const override;
  void will_reach(Duration time) override { usage_.widen_for(selection_.within_window(time)); }
  void add_buffer(const Buffer& buffer) override;
  void add_flow(const Flow& flow) override;

  // Warns of what the timeline lacks.
  void finish(Duration end, Notices& notices);

  const Selection& selection() const { return selection_; }
  const SpanLog& spans() const { return spans_; }
  const IdVector<OpId, OpTotal>& totals() const { return totals_; }
  // The one that computes most of the critical path.
  DeviceClassId critical_device() const { return critical_device_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  const MemoryHolders& holders() const { return holders_; }
  // Of each selected row, the start of its first span that max_spans left out. Empty if that left out none.
  const std::vector<Duration>& spans_until() const { return spans_until_; }
  const std::vector<Flow>& flows() const { return flows_; }
  std::int64_t flows_left_out() const { return flows_seen_ - std::ssize(flows_); }
  std::int64_t buffers_left_out() const { return buffers_seen_ - std::ssize(buffers_); }

  // Its time counts from the window's start. Its levels are the selected rows; its loads, their units, then the links.
  const UsageBins& usage() const { return usage_; }
  static int series_of(std::size_t row_index, Unit unit) {
    return static_cast<int>(row_index) * kUnits + static_cast<int>(unit);
  }
  int series_of_link(std::size_t link_row_index) const {
    return static_cast<int>(selection_.rows.size() * kUnits + link_row_index);
  }

 private:
  void keep_if_early(SpanLog::Span& span);
  void follow_critical_path();
  void note_communication(const SpanLog::Span& span, double seconds);

  RunSubject run_;
  TimelineOptions options_;
  Selection selection_;
  IdVector<ResourceId, std::optional<int>> series_;
  UsageBins usage_;
  SpanLog spans_;
  std::int64_t spans_selected_ = 0;
  std::vector<std::pair<Duration, SpanId>> kept_;  // With their ends. A heap, once there are too many.
  std::vector<Duration> spans_until_;
  IdVector<OpId, OpTotal> totals_;
  IdVector<OpId, double> communications_;                    // An op's executions on a device, if it communicates.
  std::unordered_map<std::int64_t, double> mean_on_device_;  // By op and device, of those that run more than once.
  DeviceClassId critical_device_;
  MemoryHolders holders_{run_, selection_};
  std::vector<Buffer> buffers_;
  IdVector<DeviceClassId, std::vector<Buffer>> only_at_peak_;  // Those that are kept for no other reason.
  std::int64_t buffers_seen_ = 0;
  std::vector<Flow> flows_;
  std::int64_t flows_selected_ = 0;
  std::int64_t flows_seen_ = 0;
};

}  // namespace podsim
