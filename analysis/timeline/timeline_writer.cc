#include "analysis/timeline/timeline_writer.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/energy.h"
#include "analysis/hdf5_writer.h"
#include "analysis/json.h"

namespace podsim {
namespace {

using Index = std::size_t;

std::int8_t kind_code(LinkKind kind) {
  switch (kind) {
    case LinkKind::kCopper: return 0;
    case LinkKind::kOptical: return 1;
    case LinkKind::kPcie: return 3;
    case LinkKind::kDieToDie: return 4;
    default: return 2;
  }
}

std::int8_t unit_code(const Op& op, const Chip& chip) {
  if (op.has_lookup() && chip.sparse_cores() > 0) return 1;
  if (op.compute().background()) return 2;
  if (op.has_matmul() || op.has_compute() || op.has_lookup()) return 0;
  if (op.has_to_host() || op.has_from_host()) return 4;
  return op.has_delay() ? 5 : 3;
}

std::string shown_name(const Op& op) { return op.has_label() ? op.label() : op.has_name() ? op.name() : kind_of(op); }

class TimelineWriter {
 public:
  TimelineWriter(const FoldedRun& run, const Outcome& outcome, const TimelineRecorder& recorder)
      : run_(run),
        fabric_(run.pod().fabric),
        steps_(run.steps().all),
        outcome_(outcome),
        recorder_(recorder),
        op_of_step_(steps_.size(), kNone) {
    for (int id = 0; id < std::ssize(steps_); ++id) {
      const Op& op = *steps_[id].op;
      if (op.has_repeat() || op.has_allocate() || op.has_free()) continue;
      op_of_step_[id] = static_cast<int>(step_of_op_.size());
      step_of_op_.push_back(id);
    }
  }

  std::string build(const Summary& summary, const std::string& scenario) {
    file_.add_text("scenario", scenario);
    file_.add_text("summary", to_json(summary));
    devices();
    links();
    usage();
    spans();
    buffers();
    traffic();
    ops();
    return file_.finish();
  }

 private:
  void begin_table(const std::string& group, const std::string& dimension, Index length) {
    group_ = group;
    dimension_ = group + "/" + dimension;
    file_.add_group(group);
    file_.add_dimension(dimension_, length);
  }

  template <typename T>
  void column(const std::string& name, const Hdf5Writer::Notes& notes, const std::function<T(Index)>& value) {
    file_.add_column<T>(group_ + "/" + name, dimension_, notes, value);
  }

  void devices() {
    const Placement& placement = run_.placement();
    std::vector<DeviceId> by_rank(fabric_.devices());
    for (int rank = 0; rank < fabric_.devices(); ++rank) by_rank[rank] = placement.device_of(rank);
    const auto chip = [&](Index i) { return fabric_.chip_of(by_rank[i]); };
    begin_table("devices", "device_id", by_rank.size());
    column<int>("chip", {.meaning = "chip id: x fastest, then y, z and slice"}, chip);
    column<int>("slice", {}, [&](Index i) { return fabric_.slice_of(chip(i)); });
    for (int axis = 0; axis < kAxes; ++axis) {
      column<int>(std::string(kAxisNames[axis]), {},
                  [&](Index i) { return fabric_.position(fabric_.node_of(chip(i)))[axis]; });
    }
    column<int>("row", {.meaning = "its device_row"}, [&](Index i) { return run_.row_of_device(by_rank[i]); });
    for (int axis = 0; axis < std::ssize(placement.axes()); ++axis) {
      column<int>("mesh_" + placement.axes()[axis].name, {},
                  [&](Index i) { return placement.coordinate(by_rank[i], axis); });
    }
  }

  void links() {
    const auto link = [&](Index i) -> const Link& { return fabric_.link(static_cast<LinkId>(i)); };
    const auto row = [&](Index i) { return run_.row_of_link(static_cast<LinkId>(i)); };
    const auto chip = [&](Index i, Node node) {
      const int chips = fabric_.chips_per_slice();
      return node == kNoNode || node >= chips ? -1 : static_cast<int>(i) / fabric_.links_per_slice() * chips + node;
    };
    begin_table("links", "link_id", static_cast<Index>(fabric_.slices()) * fabric_.links_per_slice());
    column<int>("src", {.meaning = "chip id; -1 for a switch or a host"},
                [&](Index i) { return chip(i, link(i).from); });
    column<int>("dst", {.meaning = "chip id; -1 for a switch or a host"}, [&](Index i) { return chip(i, link(i).to); });
    column<std::int8_t>("kind", {.codes = {"copper_ici", "optical_ici", "dcn", "pcie", "other"}},
                        [&](Index i) { return kind_code(link(i).kind); });
    column<std::int8_t>("axis", {.meaning = "0, 1 and 2 for x, y and z; -1 off a torus"},
                        [&](Index i) { return link(i).axis; });
    column<std::int8_t>("direction", {.meaning = "+1 or -1 along the axis; 0 off a torus"},
                        [&](Index i) { return link(i).direction; });
    column<double>("bandwidth", {"B/s", "nominal rate"}, [&](Index i) { return link(i).bandwidth; });
    column<double>("bytes", {"B", "carried in the whole run"}, [&](Index i) {
      return tidy(outcome_.busy_seconds[run_.link_resource(row(i))] * link(i).bandwidth);
    });
    column<int>("row", {.meaning = "its link_row"}, row);
  }

  // Takes the rounding of bytes / rate x rate off a whole number of bytes.
  static double tidy(double bytes) {
    return std::abs(bytes - std::round(bytes)) < 1e-12 * bytes ? std::round(bytes) : bytes;
  }

  void usage() {
    const UsageBins& bins = recorder_.usage();
    const double width = to_seconds(bins.width());
    const std::string time = "usage/time";
    const std::string device_row = "usage/device_row";
    const std::string link_row = "usage/link_row";
    file_.add_group("usage");
    file_.set_attribute("usage", "bin_s", width);
    file_.add_time_dimension(time, bins.count(), 0, width);
    file_.add_dimension(device_row, run_.rows());
    file_.add_dimension(link_row, run_.link_rows());
    file_.add_column<int>("usage/device_count", device_row, {"1", "devices that the row stands for"},
                          [&](Index i) { return run_.devices_in_row(static_cast<int>(i)); });
    file_.add_column<int>("usage/link_count", link_row, {"1", "links that the row stands for"},
                          [&](Index i) { return run_.links_in_row(static_cast<int>(i)); });

    const auto busy = [&](Index bin, Index row, Unit unit) {
      return bins.mean_load(bin, FoldedRun::resource(static_cast<int>(row), unit));
    };
    for (const auto& series :
         {std::pair("usage/mxu", Unit::kMxu), {"usage/vpu", Unit::kVpu}, {"usage/hbm_bandwidth", Unit::kHbm}}) {
      file_.add_matrix<float>(series.first, time, device_row, {"1", "mean busy fraction"},
                              [&](Index bin, Index row) { return busy(bin, row, series.second); });
    }
    file_.add_matrix<std::int64_t>(
        "usage/hbm_bytes", time, device_row, {"B", "most held in the bin"},
        [&](Index bin, Index row) { return bins.highest_level(bin, static_cast<int>(row)); });
    file_.add_matrix<float>("usage/power", time, device_row, {"W", "mean power"}, [&](Index bin, Index row) {
      const double covered = std::clamp(to_seconds(outcome_.time) / width - static_cast<double>(bin), 0.0, 1.0);
      return static_cast<float>(device_energy(run_.pod().device.chip(), covered, busy(bin, row, Unit::kMxu),
                                              busy(bin, row, Unit::kVpu), busy(bin, row, Unit::kHbm)));
    });
    file_.add_matrix<float>(
        "usage/link", time, link_row, {"1", "mean fraction of nominal bandwidth"},
        [&](Index bin, Index row) { return bins.mean_load(bin, run_.link_resource(static_cast<int>(row))); });
  }

  void spans() {
    const SpanLog& log = recorder_.spans();
    const auto& spans = log.spans();
    begin_table("spans", "span_id", spans.size());
    file_.set_attribute("spans", "left_out", log.left_out());
    column<int>("row", {.meaning = "its device_row"}, [&](Index i) { return spans[i].row; });
    column<std::int8_t>("unit", {.codes = {"core", "sparse_core", "dma", "network", "host", "delay"}},
                        [&](Index i) { return unit_code(*steps_[spans[i].step].op, run_.pod().device.chip()); });
    column<int>("op", {.meaning = "its op_id"}, [&](Index i) { return op_of_step_[spans[i].step]; });
    column<std::int64_t>("start_ps", {"ps"}, [&](Index i) { return spans[i].start.count(); });
    column<std::int64_t>("end_ps", {"ps"}, [&](Index i) { return spans[i].end.count(); });
    column<int>("cause", {.meaning = "the span_id that it waited for last; -1 for none"}, [&](Index i) {
      return spans[i].cause == kNoSpan ? -1 : static_cast<int>(log.index_of(spans[i].cause));
    });
  }

  void buffers() {
    const auto& buffers = recorder_.buffers();
    begin_table("buffers", "buffer_id", buffers.size());
    file_.set_attribute("buffers", "left_out", recorder_.buffers_left_out());
    column<std::string>("name", {}, [&](Index i) { return shown_name(*steps_[buffers[i].step].op); });
    column<int>("row", {.meaning = "its device_row"}, [&](Index i) { return buffers[i].row; });
    column<std::int64_t>("bytes", {"B"}, [&](Index i) { return buffers[i].bytes; });
    column<std::int64_t>("start_ps", {"ps"}, [&](Index i) { return buffers[i].start.count(); });
    column<std::int64_t>("end_ps", {"ps"}, [&](Index i) { return buffers[i].end.count(); });
    std::vector<std::int64_t> peak(run_.rows(), 1);
    for (const auto& buffer : buffers) peak[buffer.row] = std::max(peak[buffer.row], buffer.peak);
    column<std::int8_t>("at_peak", {.codes = {"no", "yes"}},
                        [&](Index i) { return buffers[i].peak == peak[buffers[i].row] ? 1 : 0; });
  }

  void traffic() {
    struct Entry {
      int op;
      int link_row;
      double bytes;
    };
    std::vector<Entry> entries;
    LoadSum sum(run_.link_rows());
    const auto& efforts = outcome_.efforts;
    for (Index i = 0; i < efforts.size(); ++i) {
      for (const auto& [resource, load] : run_.leg(efforts[i].leg).demands) {
        const int row = resource - run_.link_resource(0);
        if (row >= 0 && row < run_.link_rows())
          sum.add(row, load * efforts[i].seconds * run_.link_of_row(row).bandwidth);
      }
      if (i + 1 < efforts.size() && efforts[i + 1].step == efforts[i].step) continue;
      sum.drain([&](int row, double bytes) { entries.push_back({op_of_step_[efforts[i].step], row, tidy(bytes)}); });
    }
    begin_table("traffic", "traffic_id", entries.size());
    column<int>("op", {.meaning = "its op_id"}, [&](Index i) { return entries[i].op; });
    column<int>("link_row", {}, [&](Index i) { return entries[i].link_row; });
    column<double>("bytes", {"B", "on each link of the row, in the whole run"},
                   [&](Index i) { return entries[i].bytes; });
  }

  void ops() {
    const auto step = [&](Index i) -> const Step& { return steps_[step_of_op_[i]]; };
    const auto cost = [&](Index i) { return step(i).cost == kNone ? OpCost() : run_.steps().costs[step(i).cost]; };
    std::vector<const FoldedRun::Route*> routes(step_of_op_.size());
    for (Index i = 0; i < routes.size(); ++i) {
      if (step(i).is_exchange()) routes[i] = &run_.first_route(step(i));
    }
    begin_table("ops", "op_id", step_of_op_.size());
    column<std::string>("name", {}, [&](Index i) { return shown_name(*step(i).op); });
    column<std::string>("kind", {}, [&](Index i) { return kind_of(*step(i).op); });
    column<double>("flops", {"1", "matmul FLOPs of one execution"}, [&](Index i) { return cost(i).matmul_flops; });
    column<double>("bytes", {"B", "HBM traffic of one execution, or an exchange's size"},
                   [&](Index i) { return cost(i).hbm_bytes + static_cast<double>(step(i).bytes); });
    column<std::string>("algorithm", {},
                        [&](Index i) { return routes[i] == nullptr ? "" : run_.algorithm_name(*routes[i]); });
    column<int>("group_size", {"1"},
                [&](Index i) { return routes[i] == nullptr ? 1 : run_.party(routes[i]->party).size(); });
    column<std::string>("source", {}, [&](Index i) { return step(i).op->source(); });
  }

  const FoldedRun& run_;
  const Fabric& fabric_;
  const std::vector<Step>& steps_;
  const Outcome& outcome_;
  const TimelineRecorder& recorder_;
  std::vector<int> op_of_step_;
  std::vector<int> step_of_op_;
  Hdf5Writer file_{kTimelineFormat, kTimelineVersion};
  std::string group_;
  std::string dimension_;
};

}  // namespace

std::string build_timeline(const FoldedRun& run, const Outcome& outcome, const TimelineRecorder& recorder,
                           const Summary& summary, const std::string& scenario) {
  return TimelineWriter(run, outcome, recorder).build(summary, scenario);
}

}  // namespace podsim
