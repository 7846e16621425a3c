#include "analysis/timeline/timeline_writer.h"

#include <algorithm>
#include <array>

#include "analysis/storage/hdf5_writer.h"
#include "analysis/summary/energy.h"
#include "analysis/text/json.h"
#include "analysis/timeline/codes.h"
#include "analysis/timeline/fabric_tables.h"
#include "analysis/timeline/link_power.h"
#include "analysis/timeline/traffic_table.h"

namespace podsim {
namespace {

using Index = std::size_t;

constexpr int kAbsent = -1;  // In a column of ids.
constexpr const char* kTime = "usage/time";
constexpr const char* kDeviceRow = "usage/device_row";
constexpr const char* kLinkRow = "usage/link_row";

std::int8_t kind_code(LinkKind kind) {
  switch (kind) {
    case LinkKind::kCopper: return 0;
    case LinkKind::kOptical: return 1;
    case LinkKind::kPcie: return 3;
    case LinkKind::kDieToDie: return 4;
    default: return 2;
  }
}

class TimelineWriter {
 public:
  TimelineWriter(const RunSubject& run, const RunRecord& record, const TimelineRecorder& recorder)
      : run_(run),
        fabric_(run.pod.fabric),
        record_(record),
        recorder_(recorder),
        shown_(recorder.selection()),
        op_index_(run.ops),
        file_(kTimelineFormat, recorder.usage().is_large()) {
    for (OpId id; id < run.ops; ++id) {
      const OpFacts facts = run.op(id);
      if (!facts.runner) continue;
      op_index_[id] = static_cast<int>(ops_.size());
      ops_.push_back({facts, id});
    }
  }

  Spool build(const Summary& summary, const std::string& scenario) {
    file_.add_text("scenario", scenario);
    file_.add_text("summary", to_json(summary));
    file_.add_text("fabric", fabric_name(fabric_));
    devices();
    mesh();
    links();
    usage();
    spans();
    buffers();
    recorder_.holders().write(file_);
    TrafficTable table(run_, record_, shown_.link_rows);
    traffic(table);
    ops(table);
    flows();
    jobs();
    write_switches(run_, shown_, file_);
    write_dcn_rows(run_, shown_, file_);
    write_faults(run_.pod, record_.time, file_);
    write_slowdowns(run_, shown_, record_.time, file_);
    return file_.finish();
  }

 private:
  struct ListedOp : OpFacts {
    OpId id;
  };

  template <typename Key>
  void begin_table(const std::string& group, const std::string& dimension, const Subset<Key>& ids) {
    group_ = group;
    dimension_ = group + "/" + dimension;
    file_.add_group(group);
    file_.add_dimension(dimension_, ids.size(), [&](Index i) -> int { return ids[i]; });
  }

  template <typename T>
  void column(const std::string& name, const Hdf5Writer::Notes& notes, const std::function<T(Index)>& value) {
    file_.add_column<T>(group_ + "/" + name, dimension_, notes, value);
  }

  DeviceId device(Index i) const { return run_.placement.device_of(shown_.devices[i]); }
  int device_row(Index i) const { return *shown_.rows.index_of(run_.folding.devices.class_of(device(i))); }
  int link_row(Index i) const { return *shown_.link_rows.index_of(run_.folding.links.class_of(shown_.links[i])); }

  void devices() {
    const Placement& placement = run_.placement;
    const auto chip = [&](Index i) { return fabric_.chip_of(device(i)); };
    begin_table("devices", "device_id", shown_.devices);
    file_.set_attribute("devices", "peak_flops", run_.pod.device.reference_peak());
    file_.set_attribute("devices", "hbm_bandwidth", run_.pod.device.hbm_bandwidth());
    column<int>("chip", {.meaning = "chip id: x fastest, then y, z and slice"}, chip);
    column<int>("slice", {}, [&](Index i) { return fabric_.slice_of(chip(i)); });
    for (int axis = 0; axis < kAxes; ++axis) {
      column<int>(std::string(kAxisNames[axis]), {},
                  [&](Index i) { return fabric_.position(fabric_.node_of(chip(i)))[axis]; });
    }
    column<int>("row", {.meaning = "its device_row"}, [&](Index i) { return device_row(i); });
    for (int axis = 0; axis < std::ssize(placement.axes()); ++axis) {
      column<int>("mesh_" + placement.axes()[axis].name, {},
                  [&](Index i) { return placement.coordinate(device(i), axis); });
    }
  }

  void mesh() {
    const std::vector<MeshAxis>& axes = run_.placement.axes();
    begin_table("mesh", "axis_id", Subset<int>(axes.size()));
    column<std::string>("name", {}, [&](Index i) { return axes[i].name; });
    column<int>("size", {"1"}, [&](Index i) { return axes[i].size(); });
    column<int>("slices", {"1", "slices that the axis spans"}, [&](Index i) { return axes[i].across_slices; });
  }

  void links() {
    const auto link = [&](Index i) -> const Link& { return fabric_.link(shown_.links[i]); };
    const auto chip = [&](Index i, std::optional<Node> node) {
      return std::optional<int>(chip_at(fabric_, shown_.links[i], node)).value_or(kAbsent);
    };
    const Hdf5Writer::Notes end{.meaning = "chip id; -1 for a switch or a host"};
    begin_table("links", "link_id", shown_.links);
    column<int>("src", end, [&](Index i) { return chip(i, link(i).source()); });
    column<int>("dst", end, [&](Index i) { return chip(i, link(i).target()); });
    column<std::int8_t>("kind", {.codes = {kLinkKinds.begin(), kLinkKinds.end()}},
                        [&](Index i) { return kind_code(link(i).kind); });
    column<std::int8_t>("axis", {.meaning = "0, 1 and 2 for x, y and z; -1 off a torus"},
                        [&](Index i) { return link(i).axis.value_or(kAbsent); });
    column<std::int8_t>("direction", {.meaning = "+1 or -1 along the axis; 0 off a torus"},
                        [&](Index i) { return link(i).direction; });
    column<double>("bandwidth", {"B/s", "nominal rate"}, [&](Index i) { return link(i).bandwidth; });
    column<double>("bytes", {"B", "carried in the whole run"}, [&](Index i) {
      return tidy(record_.busy_seconds[run_.folding.resource(run_.folding.links.class_of(shown_.links[i]))] *
                  link(i).bandwidth);
    });
    column<int>("row", {.meaning = "its link_row"}, [&](Index i) { return link_row(i); });
  }

  // Takes the rounding of bytes / rate x rate off a whole number of bytes.
  static double tidy(double bytes) {
    return std::abs(bytes - std::round(bytes)) < 1e-12 * bytes ? std::round(bytes) : bytes;
  }

  void usage_rows() {
    std::vector<int> devices(shown_.rows.size());
    std::vector<int> links(shown_.link_rows.size());
    for (Index i = 0; i < shown_.devices.size(); ++i) ++devices[device_row(i)];
    for (Index i = 0; i < shown_.links.size(); ++i) ++links[link_row(i)];
    file_.add_dimension(kDeviceRow, devices.size());
    file_.add_dimension(kLinkRow, links.size());
    file_.add_column<int>("usage/device_count", kDeviceRow, {"1", "devices that the row stands for"},
                          [&](Index i) { return devices[i]; });
    file_.add_column<int>("usage/link_count", kLinkRow, {"1", "links that the row stands for"},
                          [&](Index i) { return links[i]; });
    if (shown_.to < record_.time) {
      file_.add_column<double>("usage/window_end_s", kDeviceRow, {"s", "where options.window ends"},
                               [&](Index) { return to_seconds(shown_.to); });
    }
    if (recorder_.spans_until().empty()) return;
    file_.add_column<double>("usage/spans_until_s", kDeviceRow, {"s", "every span that starts before this is kept"},
                             [&](Index i) { return to_seconds(std::min(recorder_.spans_until()[i], record_.time)); });
  }

  void usage() {
    const double width = to_seconds(recorder_.usage().width());
    const double length = to_seconds(std::min(record_.time, shown_.to) - shown_.from);
    file_.add_group("usage");
    file_.set_attribute("usage", "bin_s", width);
    file_.add_time_dimension(kTime, recorder_.usage().count(), to_seconds(shown_.from), width);
    usage_rows();
    BinCache bins(recorder_.usage());
    const auto busy = [&](Index bin, Index row, Unit unit) {
      const auto mean = [&](Unit of) { return bins[bin].means[TimelineRecorder::series_of(row, of)]; };
      return unit == Unit::kHbm ? mean(unit) + mean(Unit::kMeasuredHbm) : mean(unit);
    };
    for (const auto& series :
         {std::pair("usage/mxu", Unit::kMxu), {"usage/vpu", Unit::kVpu}, {"usage/hbm_bandwidth", Unit::kHbm}}) {
      // A measured op's traffic may come on top of a full HBM. The power counts all of it, as the energy does.
      file_.add_matrix<float>(series.first, kTime, kDeviceRow, {"1", "mean busy fraction"},
                              [&](Index bin, Index row) { return std::min(1.0F, busy(bin, row, series.second)); });
    }
    file_.add_matrix<std::int64_t>("usage/hbm_bytes", kTime, kDeviceRow, {"B", "most held in the bin"},
                                   [&](Index bin, Index row) { return bins[bin].peaks[row]; });
    const LinkPower links(run_, shown_);
    std::array<std::pair<std::optional<Index>, std::vector<double>>, Hdf5Writer::kRowsInBand> of_links;  // By bin.
    file_.add_matrix<float>("usage/power", kTime, kDeviceRow, {"W", "mean power"}, [&](Index bin, Index row) {
      auto& [known_bin, watts] = of_links[bin % of_links.size()];
      if (std::exchange(known_bin, bin) != bin)
        watts = links.watts(std::span(bins[bin].means).subspan(recorder_.series_of_link(0)));
      const double covered = std::clamp(length / width - static_cast<double>(bin), 0.0, 1.0);
      return static_cast<float>(watts[row] + device_energy(run_.pod.device.chip(), covered, busy(bin, row, Unit::kMxu),
                                                           busy(bin, row, Unit::kVpu), busy(bin, row, Unit::kHbm)));
    });
    file_.add_matrix<float>("usage/link", kTime, kLinkRow, {"1", "mean fraction of nominal bandwidth"},
                            [&](Index bin, Index row) { return bins[bin].means[recorder_.series_of_link(row)]; });
  }

  void spans() {
    const SpanLog& log = recorder_.spans();
    std::vector<int> listed;
    for (int i = 0; i < std::ssize(log.spans()); ++i) {
      if (shown_.rows.index_of(log.spans()[i].device)) listed.push_back(i);
    }
    const Subset<int> ids =
        listed.size() == log.spans().size() ? Subset<int>(listed.size()) : Subset(std::move(listed));
    const auto span = [&](Index i) -> const SpanLog::Span& { return log.spans()[ids[i]]; };
    begin_table("spans", "span_id", Subset<int>(ids.size()));
    file_.set_attribute("spans", "left_out", log.opened() - static_cast<std::int64_t>(ids.size()));
    file_.set_attribute(
        "spans", "critical_device",
        std::int64_t{run_.placement.rank_of(run_.folding.devices.representative(recorder_.critical_device()))});
    column<int>("row", {.meaning = "its device_row"}, [&](Index i) { return *shown_.rows.index_of(span(i).device); });
    column<std::int8_t>("unit", {.codes = {kSpanUnits.begin(), kSpanUnits.end()}},
                        [&](Index i) { return static_cast<std::int8_t>(*ops_[op_index_[span(i).op]].runner); });
    column<int>("op", {.meaning = "its op_id"}, [&](Index i) { return op_index_[span(i).op]; });
    column<std::int64_t>("start_ps", {"ps"}, [&](Index i) { return span(i).start.count(); });
    column<std::int64_t>("end_ps", {"ps"}, [&](Index i) { return span(i).end.count(); });
    column<std::int8_t>("critical", {.codes = {"no", "yes"}}, [&](Index i) { return span(i).is_critical ? 1 : 0; });
    column<int>(
        "cause", {.meaning = "the span_id that it waited for last; -1 for none, or one left out"}, [&](Index i) {
          const SpanLog::Span* cause = log.find(span(i).cause);
          return cause == nullptr ? kAbsent
                                  : ids.index_of(static_cast<int>(cause - log.spans().data())).value_or(kAbsent);
        });
  }

  void buffers() {
    const auto& buffers = recorder_.buffers();
    begin_table("buffers", "buffer_id", Subset<int>(buffers.size()));
    file_.set_attribute("buffers", "left_out", recorder_.buffers_left_out());
    column<std::string>("name", {}, [&](Index i) { return std::string(run_.op(buffers[i].op).label); });
    column<int>("row", {.meaning = "its device_row"},
                [&](Index i) { return *shown_.rows.index_of(buffers[i].device); });
    column<std::int64_t>("bytes", {"B"}, [&](Index i) { return buffers[i].bytes; });
    column<std::int64_t>("start_ps", {"ps"}, [&](Index i) { return buffers[i].start.count(); });
    column<std::int64_t>("end_ps", {"ps"}, [&](Index i) { return buffers[i].end.count(); });
    std::vector<std::int64_t> peak(run_.folding.devices.count(), 1);
    for (const auto& buffer : buffers) peak[buffer.device] = std::max(peak[buffer.device], buffer.peak);
    column<std::int8_t>("at_peak", {.codes = {"no", "yes"}},
                        [&](Index i) { return buffers[i].peak == peak[buffers[i].device] ? 1 : 0; });
  }

  void flows() {
    const auto& flows = recorder_.flows();
    if (flows.empty() && recorder_.flows_left_out() == 0) return;
    begin_table("flows", "flow_id", Subset<int>(flows.size()));
    file_.set_attribute("flows", "left_out", recorder_.flows_left_out());
    column<int>("op", {.meaning = "its op_id"}, [&](Index i) { return op_index_[flows[i].op]; });
    column<int>("src", {.meaning = "a device_id"}, [&](Index i) { return run_.placement.rank_of(flows[i].from); });
    column<int>("dst", {.meaning = "a device_id"}, [&](Index i) { return run_.placement.rank_of(flows[i].to); });
    column<std::int64_t>("bytes", {"B"}, [&](Index i) { return flows[i].bytes; });
    column<std::int64_t>("start_ps", {"ps", "when it was ready to be sent"},
                         [&](Index i) { return flows[i].arrival.count(); });
    column<std::int64_t>("end_ps", {"ps"}, [&](Index i) { return flows[i].end.count(); });
  }

  void jobs() {
    if (run_.jobs.empty()) return;
    begin_table("jobs", "job_id", Subset<int>(run_.jobs.size()));
    column<std::string>("name", {}, [&](Index i) { return run_.jobs[i].name; });
    column<double>("start_s", {"s"}, [&](Index i) { return to_seconds(record_.job_times[i].first); });
    column<double>("end_s", {"s"}, [&](Index i) { return to_seconds(record_.job_times[i].second); });
    file_.add_column<int>("ops/job", "ops/op_id", {.meaning = "its job_id"},
                          [&](Index i) { return ops_[i].job.value_or(kAbsent); });
    IdVector<DeviceId, int> owners(run_.pod.fabric.devices(), kAbsent);
    for (int job = static_cast<int>(run_.jobs.size()) - 1; job >= 0; --job) {
      const Placement& placement = run_.jobs[job].placement;
      for (int rank = 0; rank < placement.devices(); ++rank) owners[placement.device_of(rank)] = job;
    }
    file_.add_column<int>("devices/job", "devices/device_id", {.meaning = "its job_id; -1 for none"},
                          [&](Index i) { return owners[device(i)]; });
  }

  void traffic(TrafficTable& table) {
    begin_table("traffic", "traffic_id", Subset<int>(table.size()));
    column<int>("op", {.meaning = "its op_id"}, [&](Index i) { return op_index_[table[i].op]; });
    column<int>("link_row", {}, [&](Index i) { return table[i].link_row; });
    column<double>("bytes", {"B", "on each link of the row, in the whole run"},
                   [&](Index i) { return tidy(table[i].bytes); });
  }

  void ops(const TrafficTable& traffic) {
    begin_table("ops", "op_id", Subset<int>(ops_.size()));
    const auto text = [&](const char* name, std::string_view OpFacts::*fact) {
      column<std::string>(name, {}, [&](Index i) { return std::string(ops_[i].*fact); });
    };
    text("name", &OpFacts::label);
    text("kind", &OpFacts::kind);
    column<double>("flops", {"1", "matmul FLOPs of one execution"}, [&](Index i) { return ops_[i].matmul_flops; });
    column<double>("bytes", {"B", "HBM traffic of one execution, or a communication's size"},
                   [&](Index i) { return ops_[i].bytes; });
    text("algorithm", &OpFacts::algorithm);
    column<int>("group_size", {"1"}, [&](Index i) { return ops_[i].group_size; });
    text("source", &OpFacts::source);

    const auto total = [&](Index i) { return recorder_.totals()[ops_[i].id]; };
    column<double>("count", {"1", "executions on each device that runs it"},
                   [&](Index i) { return ops_[i].executions; });
    column<double>("mean_s", {"s", "mean time of one execution"},
                   [&](Index i) { return total(i).executions > 0 ? total(i).seconds / total(i).executions : 0; });
    column<double>("least_s", {"s", "of one execution, on its busiest unit or link at the nominal rate"}, [&](Index i) {
      const ListedOp& op = ops_[i];
      return op.communicates() ? traffic.seconds_on_busiest_link(op.id) / std::max(1.0, op.executions)
                               : op.least_seconds;
    });
    column<double>("critical_s", {"s", "time on the critical path"},
                   [&](Index i) { return to_seconds(total(i).on_critical_path); });
    column<std::int8_t>("bound_by", {.codes = {kOpBounds.begin(), kOpBounds.end()}},
                        [&](Index i) { return code_of_bound(ops_[i].bound_by); });
    text("origin", &OpFacts::origin);
    column<double>("slowest_s", {"s", "of communication, the mean time of one execution on its slowest device"},
                   [&](Index i) { return total(i).slowest; });
    column<double>("mxu_s", {"s", "of one execution, on the MXU at the nominal rate"},
                   [&](Index i) { return ops_[i].mxu_seconds; });
    column<double>("hbm_s", {"s", "of one execution, in HBM at the nominal rate"}, [&](Index i) {
      return ops_[i].hbm_seconds + traffic.seconds_in_hbm(ops_[i].id) / std::max(1.0, ops_[i].executions);
    });
  }

  const RunSubject& run_;
  const Fabric& fabric_;
  const RunRecord& record_;
  const TimelineRecorder& recorder_;
  const Selection& shown_;
  std::vector<ListedOp> ops_;     // Those that take time.
  IdVector<OpId, int> op_index_;  // Among those.
  Hdf5Writer file_;
  std::string group_;
  std::string dimension_;
};

}  // namespace

Spool build_timeline(const RunSubject& run, const RunRecord& record, const TimelineRecorder& recorder,
                     const Summary& summary, const std::string& scenario) {
  return TimelineWriter(run, record, recorder).build(summary, scenario);
}

}  // namespace podsim
