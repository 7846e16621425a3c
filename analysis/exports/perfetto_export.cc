#include "analysis/exports/perfetto_export.h"

#include <cmath>
#include <map>

#include "analysis/exports/trace_packets.h"
#include "analysis/timeline/codes.h"
#include "analysis/timeline/lanes.h"
#include "engine/base/text.h"

namespace podsim {
namespace {

using perfetto::Event;
using TrackId = TracePackets::TrackId;

class TraceWriter {
 public:
  TraceWriter(const Timeline& timeline, const std::vector<int>& devices)
      : timeline_(timeline), spans_(timeline.read_spans()) {
    std::vector<int> rows(devices.size());
    for (std::size_t i = 0; i < devices.size(); ++i) rows[i] = timeline.devices.row[devices[i]];
    const auto lanes = lanes_of(spans_, rows);
    std::multimap<int, TrackId> processes_of_chip;
    std::vector<TrackId> processes;
    for (std::size_t i = 0; i < devices.size(); ++i) {
      processes.push_back(trace_.add_process(timeline.devices.id[devices[i]], timeline.device_name(devices[i])));
      processes_of_chip.emplace(timeline.devices.chip[devices[i]], processes.back());
      for (const Lane& lane : lanes[i]) add_slices(trace_.add_track(processes.back(), lane.name), lane);
    }

    for (const auto& [path, name, unit] : {std::tuple("usage/hbm_bytes", "HBM held", "B"),
                                           {"usage/hbm_bandwidth", "HBM bandwidth", "share"},
                                           {"usage/mxu", "MXU", "share"},
                                           {"usage/vpu", "vector unit", "share"},
                                           {"usage/power", "power", "W"}}) {
      std::vector<Counter> counters;
      counters.reserve(devices.size());
      for (std::size_t i = 0; i < devices.size(); ++i)
        counters.push_back(add_counter(processes[i], name, unit, rows[i]));
      add_samples(path, counters);
    }
    std::vector<Counter> counters;
    for (int link = 0; link < std::ssize(timeline.links.src); ++link) {
      const auto process = processes_of_chip.find(timeline.links.src[link]);
      if (process == processes_of_chip.end()) continue;
      counters.push_back(
          add_counter(process->second, "link " + timeline.link_name(link), "share", timeline.links.row[link]));
    }
    add_samples("usage/link", counters);
  }

  Spool finish() { return trace_.finish(); }

 private:
  struct Counter {
    TrackId track;
    int column;
    double last = NAN;
  };

  Counter add_counter(TrackId process, const std::string& name, const char* unit, int column) {
    return {trace_.add_counter(process, name, unit), column};
  }

  // On the core's track, consecutive ops whose names share scopes are nested in a slice for each scope.
  void add_slices(TrackId track, const Lane& lane) {
    std::vector<std::string_view> open;
    std::int64_t last_end = 0;
    const auto close_to = [&](std::size_t depth) {
      for (; open.size() > depth; open.pop_back()) trace_.add_event(track, Event::END, last_end);
    };
    for (const int span : lane.spans) {
      std::vector<std::string_view> scopes = split(timeline_.ops.name[spans_.op[span]], '/');
      scopes.resize(lane.unit == 0 && !scopes.empty() ? scopes.size() - 1 : 0);
      close_to(std::mismatch(open.begin(), open.end(), scopes.begin(), scopes.end()).first - open.begin());
      while (open.size() < scopes.size()) {
        open.push_back(scopes[open.size()]);
        trace_.add_event(track, Event::BEGIN, spans_.start_ps[span]).set_name(std::string(open.back()));
      }
      describe(span, trace_.add_event(track, Event::BEGIN, spans_.start_ps[span]));
      trace_.add_event(track, Event::END, last_end = spans_.end_ps[span]);
    }
    close_to(0);
  }

  void describe(int span, Event& event) const {
    const Timeline::Ops& ops = timeline_.ops;
    const int op = spans_.op[span];
    event.set_name(ops.name[op]);
    event.add_categories(ops.kind[op]);
    const auto note = [&](const char* name) {
      event.add_notes()->set_name(name);
      return event.mutable_notes()->rbegin();
    };
    note("bound_by")->set_text(kOpBounds[ops.bound_by[op]]);
    if (spans_.critical[span] != 0) note("critical_path")->set_text("yes");
    if (!ops.source[op].empty()) note("source")->set_text(ops.source[op]);
    if (!ops.algorithm[op].empty()) note("algorithm")->set_text(ops.algorithm[op]);
    if (ops.flops[op] > 0) note("flops")->set_number(ops.flops[op]);
    if (ops.bytes[op] > 0) note("bytes")->set_number(ops.bytes[op]);
  }

  void add_samples(const std::string& path, std::vector<Counter>& counters) {
    timeline_.file.for_each_row(path, [&](std::size_t bin, const double* values) {
      for (Counter& counter : counters) {
        if (values[counter.column] == counter.last && bin + 1 < timeline_.time.size()) continue;
        counter.last = values[counter.column];
        trace_.add_event(counter.track, Event::COUNTER, std::llround(timeline_.time[bin] * 1e12))
            .set_value(counter.last);
      }
    });
  }

  const Timeline& timeline_;
  Timeline::Spans spans_;
  TracePackets trace_;
};

}  // namespace

Spool export_perfetto(const Timeline& timeline, const std::vector<int>& devices) {
  return TraceWriter(timeline, devices).finish();
}

}  // namespace podsim
