#include "analysis/exports/serving_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <queue>

#include "analysis/exports/trace_packets.h"
#include "analysis/storage/stored_table.h"
#include "engine/sim/time.h"

namespace podsim {
namespace {

// Slices on one track must not overlap, so each takes the first track that is free. They come in order of their starts.
class FreeTracks {
 public:
  FreeTracks(TracePackets& trace, TracePackets::TrackId process, const char* name)
      : trace_(trace), process_(process), name_(name) {}

  TracePackets::TrackId take(std::int64_t start, std::int64_t end) {
    for (; !busy_.empty() && busy_.top().first <= start; busy_.pop()) free_.push(busy_.top().second);
    if (free_.empty()) free_.push(trace_.add_track(process_, name_));
    const TracePackets::TrackId track = free_.top();
    free_.pop();
    busy_.emplace(end, track);
    return track;
  }

 private:
  template <typename T>
  using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  TracePackets& trace_;
  TracePackets::TrackId process_;
  const char* name_;
  LeastFirst<std::pair<std::int64_t, TracePackets::TrackId>> busy_;
  LeastFirst<TracePackets::TrackId> free_;
};

class ServingTraceWriter {
 public:
  explicit ServingTraceWriter(const Hdf5Reader& file) : file_(file) {}

  Spool write() {
    add_requests();
    if (!file_.has("steps/step_id")) return trace_.finish();
    for (const int replica : file_.read<int>("usage/replica"))
      replicas_.push_back(
          trace_.add_process(static_cast<int>(replicas_.size()) + 1, fmt::format("replica {}", replica)));
    add_steps();
    add_counters("usage/waiting", "requests waiting", "requests");
    add_counters("usage/running", "requests running", "requests");
    add_counters("usage/cache_bytes", "KV cache", "B");
    add_counters("usage/mxu", "MXU", "share");
    add_counters("usage/hbm_bandwidth", "HBM bandwidth", "share");
    add_counters("usage/power", "power", "W");
    return trace_.finish();
  }

 private:
  using Event = perfetto::Event;

  std::int64_t picoseconds(double seconds) const {
    if (!(seconds >= 0 && seconds <= to_seconds(kTimeLimit))) throw file_.damaged("a time");
    return to_duration(seconds).count();
  }

  Event& begin(TracePackets::TrackId track, std::int64_t time, const std::string& name) {
    Event& event = trace_.add_event(track, Event::BEGIN, time);
    event.set_name(name);
    return event;
  }

  static void add_note(Event& event, const char* name, double number) {
    Event::Note& note = *event.add_notes();
    note.set_name(name);
    note.set_number(number);
  }

  void add_requests() {
    const StoredTable requests(file_, "requests", "request_id");
    const auto arrivals = requests.any<std::int64_t>("arrival_ps");
    const auto firsts = requests.any<std::int64_t>("first_token_ps");
    const auto lasts = requests.any<std::int64_t>("last_token_ps");
    const auto inputs = requests.any<int>("input_tokens");
    const auto outputs = requests.any<int>("output_tokens");
    FreeTracks tracks(trace_, trace_.add_process(0, "requests"), "requests");
    for (std::size_t i = 0; i < arrivals.size(); ++i) {
      const TracePackets::TrackId track = tracks.take(arrivals[i], lasts[i]);
      Event& request = begin(track, arrivals[i], fmt::format("request {}", i));
      add_note(request, "input_tokens", inputs[i]);
      add_note(request, "output_tokens", outputs[i]);
      begin(track, arrivals[i], "to the first token");
      trace_.add_event(track, Event::END, firsts[i]);
      trace_.add_event(track, Event::END, lasts[i]);
    }
  }

  void add_steps() {
    const StoredTable steps(file_, "steps", "step_id");
    const auto starts = steps.any<double>("start_s");
    const auto durations = steps.any<double>("duration_s");
    const auto replicas = steps.indices("replica", replicas_.size());
    const auto prefills = steps.any<int>("prefill_tokens");
    const auto decodes = steps.any<int>("decode_tokens");
    std::map<int, FreeTracks> tracks;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      // It ends a nanosecond early, so that rounding cannot make it overlap the next.
      const std::int64_t start = picoseconds(starts[i]);
      const std::int64_t end = std::max(start, picoseconds(starts[i] + durations[i]) - 1000);
      FreeTracks& own = tracks.try_emplace(replicas[i], trace_, replicas_[replicas[i]], "steps").first->second;
      const TracePackets::TrackId track = own.take(start, end);
      Event& step = begin(track, start,
                          prefills[i] == 0  ? "decode"
                          : decodes[i] == 0 ? "prefill"
                                            : "prefill and decode");
      add_note(step, "prefill_tokens", prefills[i]);
      add_note(step, "decode_tokens", decodes[i]);
      trace_.add_event(track, Event::END, end);
    }
  }

  // The array has a column for each replica, or for each stage of each.
  void add_counters(const std::string& path, const std::string& name, const char* unit) {
    const auto times = file_.read<double>("usage/time");
    const std::vector<std::size_t>& sides = file_.array(path).sides;
    if (sides.size() != 2 || sides[0] != times.size() || replicas_.empty() || sides[1] % replicas_.size() != 0)
      throw file_.damaged(path);
    const std::size_t stages = sides[1] / replicas_.size();
    std::vector<TracePackets::TrackId> counters(sides[1]);
    for (std::size_t i = 0; i < counters.size(); ++i) {
      counters[i] = trace_.add_counter(replicas_[i / stages],
                                       stages > 1 ? fmt::format("{}, stage {}", name, i % stages) : name, unit);
    }
    std::vector<double> last(counters.size(), NAN);
    file_.for_each_row(path, [&](std::size_t bin, const double* values) {
      for (std::size_t i = 0; i < counters.size(); ++i) {
        if (values[i] == last[i] && bin + 1 < times.size()) continue;
        trace_.add_event(counters[i], Event::COUNTER, picoseconds(times[bin])).set_value(last[i] = values[i]);
      }
    });
  }

  const Hdf5Reader& file_;
  TracePackets trace_;
  std::vector<TracePackets::TrackId> replicas_;
};

}  // namespace

Spool export_serving_trace(const Hdf5Reader& file) { return ServingTraceWriter(file).write(); }

}  // namespace podsim
