#include "analysis/timeline/serving_recorder.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "analysis/summary/energy.h"
#include "analysis/text/json.h"
#include "analysis/timeline/fabric_tables.h"
#include "engine/base/quantity.h"

namespace podsim {
namespace {

// The series of each row, and those of each replica.
enum RowLoad : std::uint8_t { kMxuLoad, kVpuLoad, kHbmLoad, kRowLoads };
enum ReplicaLevel : std::uint8_t { kWaitingLevel, kRunningLevel, kCacheLevel, kReplicaLevels };

}  // namespace

ServingRecorder::ServingRecorder(const serving::Deployment& deployment, const TimelineOptions& options)
    : deployment_(deployment),
      layout_(deployment.site().layout),
      from_(window_of(options).first),
      to_(window_of(options).second),
      most_steps_(options.max_spans()),
      usage_(make_bins(layout_.rows() * kRowLoads, layout_.replicas() * kReplicaLevels, options)) {}

Duration ServingRecorder::within_window(Duration now) const { return std::clamp(now, from_, to_) - from_; }

void ServingRecorder::stage_works(Duration now, int row, const serving::StepCost& cost) {
  for (const auto& [load, busy] : {std::pair(kMxuLoad, cost.mxu), {kVpuLoad, cost.vpu}, {kHbmLoad, cost.hbm}})
    usage_.set_load(within_window(now), row * kRowLoads + load, cost.seconds > 0 ? busy / cost.seconds : 0);
}

void ServingRecorder::replica_holds(Duration now, int replica, const serving::ReplicaState& state) {
  if (now > to_) return;
  for (const auto& [level, value] :
       {std::pair(kCacheLevel, state.cache_bytes), {kWaitingLevel, state.waiting}, {kRunningLevel, state.running}}) {
    usage_.set_level(within_window(now), replica * kReplicaLevels + level, value);
    if (now <= from_) usage_.forget_peak(replica * kReplicaLevels + level);
  }
}

void ServingRecorder::step_ended(const serving::StepRecord& step) {
  if (step.end < from_ || step.start > to_) return;
  if (steps_.size() < most_steps_) return steps_.push_back(step);
  ++steps_left_out_;
}

void ServingRecorder::finish(Duration end, Notices& notices) {
  usage_.finish(within_window(end));
  std::ranges::stable_sort(steps_, {}, &serving::StepRecord::start);
  if (steps_left_out_ == 0) return;
  notices.warn("steps_left_out",
               fmt::format("the file leaves out the last {} steps; raise options.max_spans, or choose options.window",
                           format_count(steps_left_out_)));
}

Spool ServingRecorder::build_file(const serving::Record& record, const Summary& summary,
                                  const std::string& scenario) const {
  Hdf5Writer file(kServingFormat, usage_.is_large());
  file.add_text("scenario", scenario);
  file.add_text("summary", to_json(summary));
  write_requests(record, file);
  write_usage(record.time, file);
  write_steps(file);
  write_target(file);
  write_faults(deployment_.site().pod, record.time, file);
  return file.finish();
}

void ServingRecorder::write_requests(const serving::Record& record, Hdf5Writer& file) const {
  using serving::RequestRecord;
  const std::vector<serving::Request>& requests = deployment_.requests();
  const std::string id = "requests/request_id";
  std::vector<std::size_t> order(requests.size());  // By arrival, which the later turns of conversations are not in.
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return record.requests[i].arrival; });
  file.add_group("requests");
  file.add_dimension(id, requests.size());
  file.add_column<int>("requests/input_tokens", id, {"1"},
                       [&](std::size_t i) { return requests[order[i]].input_tokens; });
  file.add_column<int>("requests/output_tokens", id, {"1"},
                       [&](std::size_t i) { return requests[order[i]].output_tokens; });
  for (const auto& column : {std::pair("requests/arrival_ps", &RequestRecord::arrival),
                             {"requests/first_token_ps", &RequestRecord::first_token},
                             {"requests/last_token_ps", &RequestRecord::last_token},
                             {"requests/longest_gap_ps", &RequestRecord::longest_gap}}) {
    file.add_column<std::int64_t>(column.first, id, {"ps"},
                                  [&](std::size_t i) { return (record.requests[order[i]].*column.second).count(); });
  }
  for (const auto& column : {std::pair("requests/reused_tokens", &RequestRecord::reused_tokens),
                             {"requests/replica", &RequestRecord::replica}})
    file.add_column<int>(column.first, id, {"1"},
                         [&](std::size_t i) { return record.requests[order[i]].*column.second; });
  file.add_column<int>("requests/conversation", id, {"1", "from 1; 0 outside one"},
                       [&](std::size_t i) { return requests[order[i]].conversation; });
}

void ServingRecorder::write_usage(Duration end, Hdf5Writer& file) const {
  const std::string time = "usage/time";
  const std::string rows = "usage/device_row";
  const std::string replicas = "usage/replica";
  const double width = to_seconds(usage_.width());
  const std::size_t stages = layout_.stages();
  file.add_group("usage");
  file.set_attribute("usage", "bin_s", width);
  file.add_time_dimension(time, usage_.count(), to_seconds(from_), width);
  file.add_dimension(rows, layout_.rows());
  file.add_dimension(replicas, layout_.replicas());
  file.add_column<int>("usage/device_count", rows, {"1", "devices that the row stands for"}, [&](std::size_t row) {
    return static_cast<int>(layout_.devices_of_row(static_cast<int>(row)).size());
  });

  BinCache bins(usage_);
  const auto busy = [&](std::size_t bin, std::size_t row, RowLoad load) {
    return bins[bin].means[row * kRowLoads + load];
  };
  const auto most = [&](std::size_t bin, std::size_t replica, ReplicaLevel level) {
    return bins[bin].peaks[replica * kReplicaLevels + level];
  };
  for (const auto& series :
       {std::pair("usage/mxu", kMxuLoad), {"usage/vpu", kVpuLoad}, {"usage/hbm_bandwidth", kHbmLoad}}) {
    file.add_matrix<float>(series.first, time, rows, {"1", "mean busy fraction"},
                           [&](std::size_t bin, std::size_t row) { return busy(bin, row, series.second); });
  }
  const std::int64_t beside_cache = std::llround(deployment_.weight_bytes() + deployment_.working_bytes());
  file.add_matrix<std::int64_t>(
      "usage/hbm_bytes", time, rows, {"B", "most held in the bin"},
      [&](std::size_t bin, std::size_t row) { return beside_cache + most(bin, row / stages, kCacheLevel); });
  file.add_matrix<float>("usage/power", time, rows, {"W", "mean power"}, [&](std::size_t bin, std::size_t row) {
    const double covered = std::clamp(to_seconds(within_window(end)) / width - static_cast<double>(bin), 0.0, 1.0);
    return static_cast<float>(device_energy(deployment_.site().pod.device.chip(), covered, busy(bin, row, kMxuLoad),
                                            busy(bin, row, kVpuLoad), busy(bin, row, kHbmLoad)));
  });
  for (const auto& series : {std::pair("usage/waiting", kWaitingLevel),
                             {"usage/running", kRunningLevel},
                             {"usage/cache_bytes", kCacheLevel}}) {
    file.add_matrix<std::int64_t>(
        series.first, time, replicas, {series.second == kCacheLevel ? "B" : "1", "most in the bin"},
        [&](std::size_t bin, std::size_t replica) { return most(bin, replica, series.second); });
  }
}

void ServingRecorder::write_target(Hdf5Writer& file) const {
  ServingWorkload::Target target = deployment_.workload().target();
  target.clear_percentile();
  std::vector<const google::protobuf::FieldDescriptor*> limits;
  ServingWorkload::Target::GetReflection()->ListFields(target, &limits);
  if (limits.empty()) return;
  const std::string id = "target/limit_id";
  file.add_group("target");
  file.add_dimension(id, limits.size());
  file.add_column<std::string>("target/name", id, {}, [&](std::size_t i) { return std::string(limits[i]->name()); });
  file.add_column<double>("target/limit_s", id, {"s"}, [&](std::size_t i) {
    return ServingWorkload::Target::GetReflection()->GetDouble(target, limits[i]);
  });
}

void ServingRecorder::write_steps(Hdf5Writer& file) const {
  using serving::StepRecord;
  const std::string id = "steps/step_id";
  file.add_group("steps");
  file.set_attribute("steps", "left_out", steps_left_out_);
  file.add_dimension(id, steps_.size());
  file.add_column<double>("steps/start_s", id, {"s"}, [&](std::size_t i) { return to_seconds(steps_[i].start); });
  file.add_column<double>("steps/duration_s", id, {"s"},
                          [&](std::size_t i) { return to_seconds(steps_[i].end - steps_[i].start); });
  for (const auto& column : {std::pair("steps/replica", &StepRecord::replica),
                             {"steps/prefill_tokens", &StepRecord::prefill_tokens},
                             {"steps/decode_tokens", &StepRecord::decode_tokens}})
    file.add_column<int>(column.first, id, {"1"}, [&](std::size_t i) { return steps_[i].*column.second; });
}

}  // namespace podsim
