#include "models/workloads/profile/anchor.h"

#include <algorithm>
#include <utility>

#include "engine/base/notices.h"
#include "models/pod/run/executor.h"
#include "models/workloads/data_parallel.h"

namespace podsim {
namespace {

// A compiler's algorithm may use only one way of each ring, and so take twice as long as the best. Whatever a
// collective takes beyond that is a wait for slower devices.
constexpr double kLargestScale = 2;
constexpr double kSmallestScale = 1e-9;

// A done takes up to this long even if its collective has ended, and then says nothing of when it did.
constexpr double kShortestExposedWait = 5e-6;

// Collectives that overlap slow each other, so their scales are found in several passes.
constexpr int kMostPasses = 8;
constexpr double kMarginOfLaterPasses = 0.98;
constexpr double kToleranceSeconds = 1e-10;

// When each op of a flat program ended on its slowest device.
class OpEnds final : public RunObserver {
 public:
  explicit OpEnds(std::size_t ops) : seconds_(ops) {}

  double seconds(std::size_t op) const { return seconds_[op]; }

  SpanId open_span(Duration /*now*/, DeviceClassId /*device*/, OpId op, Cause /*cause*/) override {
    return static_cast<SpanId>(static_cast<int>(op));
  }
  void close_span(Duration now, SpanId span) override {
    double& end = seconds_[static_cast<std::size_t>(span)];
    end = std::max(end, to_seconds(now));
  }
  SpanId add_span(Duration /*now*/, Duration start, Duration end, DeviceClassId device, OpId op, Cause cause) override {
    const SpanId span = open_span(start, device, op, cause);
    close_span(end, span);
    return span;
  }
  void set_memory(Duration /*now*/, DeviceClassId /*device*/, std::int64_t /*bytes*/) override {}
  void add_buffer(const Buffer& /*buffer*/) override {}
  void set_load(Duration /*now*/, ResourceId /*resource*/, double /*load*/) override {}

 private:
  std::vector<double> seconds_;
};

// Each collective follows a delay that lasts until its start.
int place_of_collective(std::size_t index) { return static_cast<int>(2 * index + 1); }

Program timetable(const std::vector<MeasuredCollective>& measured, Program program) {
  double now = 0;
  for (const MeasuredCollective& collective : measured) {
    program.add_ops()->set_delay(collective.start - std::exchange(now, collective.start));
    Op& op = *program.add_ops() = *collective.action;
    op.set_async(true);
  }
  return program;
}

}  // namespace

std::vector<Anchor> anchor_collectives(const std::vector<MeasuredCollective>& measured, const Program& groups,
                                       int devices, const Pod& pod, const MeshSpec& mesh) {
  std::vector<Anchor> anchors(measured.size());
  if (measured.empty()) return anchors;
  Notices unheard;
  const Placement placement(pod.fabric, mesh, unheard);
  Program program = timetable(measured, groups);
  replicate(program, {devices, std::max(1, pod.fabric.devices() / devices)});

  for (int pass = 0; pass < kMostPasses; ++pass) {
    std::optional<OpEnds> ends;
    execute(FoldedPlan(pod, placement, program, RunOptions(), unheard),
            [&] { return &ends.emplace(program.ops_size()); });
    bool is_settled = true;
    for (std::size_t i = 0; i < measured.size(); ++i) {
      const auto& [action, start, awaited_from, end] = measured[i];
      Op& op = *program.mutable_ops(place_of_collective(i));
      const double simulated_end = ends->seconds(place_of_collective(i));
      anchors[i] = {op.time_scale(), std::max(0.0, end - std::max(simulated_end, awaited_from))};

      const bool is_exposed = awaited_from == start || end - awaited_from > kShortestExposedWait;
      const bool may_grow = pass == 0 && is_exposed && simulated_end < end - kToleranceSeconds;
      if (simulated_end <= start || (!may_grow && simulated_end <= end + kToleranceSeconds)) continue;
      const double ratio = (end - start) / (simulated_end - start) * (pass == 0 ? 1 : kMarginOfLaterPasses);
      op.set_time_scale(std::clamp(op.time_scale() * ratio, kSmallestScale, kLargestScale));
      is_settled = false;
    }
    if (is_settled) break;
  }
  return anchors;
}

}  // namespace podsim
