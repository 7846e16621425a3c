#include "analysis/timeline/timeline_recorder.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"

namespace podsim {
namespace {

constexpr std::size_t kMostBuffers = 20'000;

}  // namespace

TimelineRecorder::TimelineRecorder(RunSubject run, const TimelineOptions& options)
    : run_(std::move(run)),
      options_(options),
      selection_(run_, options),
      series_(run_.folding.resources()),
      usage_(make_bins(static_cast<int>(selection_.rows.size() * kUnits + selection_.link_rows.size()),
                       static_cast<int>(selection_.rows.size()), options)),
      spans_(run_.folding.devices.count()),
      totals_(run_.ops),
      communications_(run_.ops),
      only_at_peak_(run_.folding.devices.count()) {
  for (std::size_t i = 0; i < selection_.rows.size(); ++i) {
    for (const Unit unit : {Unit::kMxu, Unit::kVpu, Unit::kHbm, Unit::kMeasuredHbm})
      series_[Folding::resource(selection_.rows[i], unit)] = series_of(i, unit);
  }
  for (std::size_t i = 0; i < selection_.link_rows.size(); ++i)
    series_[run_.folding.resource(selection_.link_rows[i])] = series_of_link(i);
}

void TimelineRecorder::set_load(Duration now, ResourceId resource, double load) {
  if (resource >= series_.end_id() || !series_[resource] || now > selection_.to) return;
  usage_.set_load(selection_.within_window(now), *series_[resource], load);
}

void TimelineRecorder::set_memory(Duration now, DeviceClassId device, std::int64_t bytes) {
  const auto index = selection_.rows.index_of(device);
  if (!index || now > selection_.to) return;
  usage_.set_level(selection_.within_window(now), *index, bytes);
  if (now < selection_.from) usage_.forget_peak(*index);
}

void TimelineRecorder::note_communication(const SpanLog::Span& span, double seconds) {
  OpTotal& total = totals_[span.op];
  double& executions = communications_[span.op];
  if (total.executions == 0) {
    const OpFacts facts = run_.op(span.op);
    executions = facts.communicates() ? facts.executions : 0;
  }
  if (executions == 0) return;
  if (executions > 1)
    seconds = mean_on_device_[std::int64_t{span.op} * run_.folding.devices.count() + span.device] +=
        seconds / executions;
  total.slowest = std::max(total.slowest, seconds);
}

void TimelineRecorder::close_span(Duration now, SpanId id) {
  SpanLog::Span& span = spans_[id];
  span.end = now;
  const int devices = run_.folding.devices.size(span.device);
  note_communication(span, to_seconds(now - span.start));
  totals_[span.op].executions += devices;
  totals_[span.op].seconds += devices * to_seconds(now - span.start);
  if (selection_.rows.index_of(span.device) && selection_.covers(span.start, now)) keep_if_early(span);
}

// The spans that end first are kept. Devices that run ahead report them in another order, so once there are too many,
// each new one displaces the one that ends last, which is on top of the heap.
void TimelineRecorder::keep_if_early(SpanLog::Span& span) {
  span.is_kept = true;
  kept_.emplace_back(span.end, span.id);
  if (++spans_selected_ <= options_.max_spans()) return;
  if (spans_until_.empty()) {
    spans_until_.resize(selection_.rows.size(), Duration::max());
    std::ranges::make_heap(kept_);
    std::ranges::pop_heap(kept_);
  } else if (kept_.back() < kept_.front()) {
    std::ranges::push_heap(kept_);
    std::ranges::pop_heap(kept_);
  }
  SpanLog::Span& last = spans_[kept_.back().second];
  kept_.pop_back();
  last.is_kept = false;
  Duration& until = spans_until_[*selection_.rows.index_of(last.device)];
  until = std::min(until, last.start);
}

SpanId TimelineRecorder::add_span(Duration now, Duration start, Duration end, DeviceClassId device, OpId op,
                                  Cause cause) {
  const SpanId id = spans_.open(now, start, device, op, cause);
  close_span(end, id);
  return id;
}

// What comes before the window is one bin, and so is what comes after it.
Duration TimelineRecorder::end_of_bin(Duration time) const {
  if (time < selection_.from) return selection_.from;
  if (time >= selection_.to) return Duration::max();
  const Duration rest = usage_.width() - (time - selection_.from) % usage_.width();
  return time + std::min(rest, selection_.to - time);
}

void TimelineRecorder::add_buffer(const Buffer& buffer) {
  ++buffers_seen_;
  if (!selection_.rows.index_of(buffer.device)) return;
  holders_.add(buffer);
  if (buffers_.size() < kMostBuffers && selection_.covers(buffer.start, buffer.end)) return buffers_.push_back(buffer);
  if (buffer.peak == 0) return;
  std::vector<Buffer>& at_peak = only_at_peak_[buffer.device];
  if (!at_peak.empty() && at_peak.front().peak != buffer.peak) at_peak.clear();
  at_peak.push_back(buffer);
}

void TimelineRecorder::add_flow(const Flow& flow) {
  ++flows_seen_;
  const auto is_shown = [&](DeviceId device) {
    return options_.devices().empty() || selection_.devices.index_of(run_.placement.rank_of(device));
  };
  if (selection_.covers(flow.arrival, flow.end) && (is_shown(flow.from) || is_shown(flow.to)) &&
      ++flows_selected_ <= options_.max_spans())
    flows_.push_back(flow);
}

void TimelineRecorder::follow_critical_path() {
  std::vector<std::pair<Duration, Duration>> on_path(run_.folding.devices.count());
  for (const SpanLog::Span& span : spans_.spans()) {
    if (!span.is_critical) continue;
    totals_[span.op].on_critical_path += span.end - span.start;
    auto& [computing, communicating] = on_path[span.device];
    (run_.op(span.op).communicates() ? communicating : computing) += span.end - span.start;
  }
  critical_device_ = DeviceClassId(std::ranges::max_element(on_path) - on_path.begin());
}

void TimelineRecorder::finish(Duration end, Notices& notices) {
  usage_.finish(selection_.within_window(end));
  spans_.finish(end);
  holders_.finish(end);
  follow_critical_path();
  for (const std::vector<Buffer>& at_peak : only_at_peak_)
    buffers_.insert(buffers_.end(), at_peak.begin(), at_peak.end());

  if (spans_selected_ > options_.max_spans()) {
    notices.warn(
        kSpansLeftOut,
        fmt::format("the timeline keeps {} of {} spans (options.max_spans); its usage and critical path are whole",
                    format_count(options_.max_spans()), format_count(spans_selected_)));
  }
  if (flows_selected_ > options_.max_spans()) {
    notices.warn("flows_left_out",
                 fmt::format("the timeline keeps {} of {} flows (options.max_spans); the summary is of all",
                             format_count(options_.max_spans()), format_count(flows_selected_)));
  }
  if (options_.has_bin_width() && usage_.width() != to_duration(options_.bin_width())) {
    notices.warn(
        "bins_widened",
        fmt::format("the timeline's bins are widened to {}, to stay within its limit; options.window makes room",
                    format_seconds(to_seconds(usage_.width()))));
  }
  if (selection_.from > end)
    notices.warn("empty_window",
                 fmt::format("options.window is empty, since the run ends at {}", format_seconds(to_seconds(end))));
}

}  // namespace podsim
