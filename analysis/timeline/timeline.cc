#include "analysis/timeline/timeline.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>

#include "analysis/timeline/codes.h"
#include "topology/graph/shape.h"

namespace podsim {
namespace {

// The columns of one group, which all have its dimension's length.
class Table {
 public:
  Table(const Hdf5Reader& file, const std::string& group, const std::string& dimension)
      : file_(file), prefix_(group + "/"), sides_(file.array(prefix_ + dimension).sides) {
    if (sides_.size() != 1) throw file.damaged(prefix_ + dimension);
  }

  std::size_t size() const { return sides_[0]; }

  template <typename T>
  std::vector<T> any(const char* name) const {
    if (file_.array(prefix_ + name).sides != sides_) throw file_.damaged(prefix_ + name);
    return file_.read<T>(prefix_ + name);
  }

  template <typename T>
  std::vector<T> between(const char* name, double least, double past) const {
    std::vector<T> values = any<T>(name);
    const auto is_sound = [&](T value) {
      return static_cast<double>(value) >= least && static_cast<double>(value) < past;
    };
    if (!std::all_of(values.begin(), values.end(), is_sound)) throw file_.damaged(prefix_ + name);
    return values;
  }

  Timeline::Texts texts(const char* name) const { return any<std::string>(name); }
  Timeline::Reals amounts(const char* name) const { return between<double>(name, 0, HUGE_VAL); }
  Timeline::Ints indices(const char* name, std::size_t count, int least = 0) const {
    return between<int>(name, least, static_cast<double>(count));
  }

 private:
  const Hdf5Reader& file_;
  std::string prefix_;
  std::vector<std::size_t> sides_;
};

bool has_array(const Hdf5Reader& file, const std::string& path) {
  const auto& arrays = file.arrays();
  return std::any_of(arrays.begin(), arrays.end(), [&](const Hdf5Reader::Array& one) { return one.path() == path; });
}

// Files from before the table of axes tell of an axis only by the positions of the devices that they hold.
bool has_pipeline_stages(const Hdf5Reader& file) {
  if (!has_array(file, "devices/mesh_stage")) return false;
  if (!has_array(file, "mesh/size")) {
    const Timeline::Ints stages = Table(file, "devices", "device_id").any<int>("mesh_stage");
    return std::any_of(stages.begin(), stages.end(), [](int stage) { return stage > 0; });
  }
  const Table axes(file, "mesh", "axis_id");
  const Timeline::Texts names = axes.texts("name");
  const auto stage = std::find(names.begin(), names.end(), "stage");
  return stage != names.end() && axes.any<int>("size")[stage - names.begin()] > 1;
}

const Hdf5Reader& only_timeline(const Hdf5Reader& file) {
  if (file.is(kTimelineFormat)) return file;  // NOLINT(bugprone-return-const-ref-from-parameter)
  throw file.error(
      "only a run of one program has ops and links to show; `report` and `export --format csv` read this file");
}

}  // namespace

Summary read_summary(const Hdf5Reader& file) {
  if (file.is(kSweepFormat)) throw file.error("this is a sweep's table; give the file of one run");
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  Summary summary;
  if (!google::protobuf::util::JsonStringToMessage(file.text("summary"), &summary, options).ok() ||
      summary.devices() < 1)
    throw file.damaged("summary");
  return summary;
}

Timeline::Timeline(const Hdf5Reader& source)
    : file(only_timeline(source)),
      summary(read_summary(file)),
      time(Table(file, "usage", "time").amounts("time")),
      bin_s(file.attribute("usage", "bin_s")),
      critical_device(
          static_cast<int>(std::min<double>(file.attribute("spans", "critical_device"), summary.devices()))),
      is_pipeline(has_pipeline_stages(file)),
      devices_in_row(Table(file, "usage", "device_row").any<int>("device_count")),
      links_in_row(Table(file, "usage", "link_row").any<int>("link_count")) {
  for (const std::string name : {"mxu", "vpu", "hbm_bandwidth", "hbm_bytes", "power", "link"}) {
    const std::vector sides{time.size(), name == "link" ? links_in_row.size() : devices_in_row.size()};
    if (time.empty() || file.array("usage/" + name).sides != sides) throw file.damaged("usage/" + name);
  }

  const Table op(file, "ops", "op_id");
  ops = {op.texts("name"),
         has_array(file, "ops/origin") ? op.texts("origin") : Texts(op.size()),
         op.texts("kind"),
         op.texts("algorithm"),
         op.texts("source"),
         op.amounts("flops"),
         op.amounts("bytes"),
         op.amounts("count"),
         op.amounts("mean_s"),
         op.amounts("least_s"),
         op.amounts("critical_s"),
         op.any<int>("group_size"),
         op.indices("bound_by", kOpBounds.size())};

  const Table device(file, "devices", "device_id");
  const std::size_t chips = std::max(summary.chips(), 0);
  if (device.size() == 0) throw file.damaged("devices");
  devices = {device.indices("device_id", summary.devices()),
             device.indices("chip", chips),
             device.indices("slice", chips),
             device.indices("x", chips),
             device.indices("y", chips),
             device.indices("z", chips),
             device.indices("row", devices_in_row.size())};

  const Table link(file, "links", "link_id");
  links = {link.indices("src", chips, -1),
           link.indices("dst", chips, -1),
           link.indices("kind", kLinkKinds.size()),
           link.indices("axis", kAxes, -1),
           link.indices("direction", 2, -1),
           link.indices("row", links_in_row.size()),
           link.amounts("bandwidth"),
           link.amounts("bytes")};

  const Table buffer(file, "buffers", "buffer_id");
  buffers = {buffer.texts("name"), buffer.indices("row", devices_in_row.size()), buffer.indices("at_peak", 2),
             buffer.amounts("bytes")};

  const Table load(file, "traffic", "traffic_id");
  traffic = {load.indices("op", op.size()), load.indices("link_row", links_in_row.size()), load.amounts("bytes")};
}

Timeline::Spans Timeline::read_spans() const {
  const Table span(file, "spans", "span_id");
  Spans spans{span.indices("row", devices_in_row.size()),
              span.indices("unit", kSpanUnits.size()),
              span.indices("op", ops.name.size()),
              span.indices("critical", 2),
              span.between<std::int64_t>("start_ps", 0, HUGE_VAL),
              span.any<std::int64_t>("end_ps")};
  for (int i = 0; i < std::ssize(spans.op); ++i) {
    if (spans.end_ps[i] < spans.start_ps[i]) throw file.damaged("spans");
  }
  return spans;
}

Timeline::Ints Timeline::telling_devices(std::size_t most) const {
  const auto critical = std::find(devices.id.begin(), devices.id.end(), critical_device);
  Ints firsts = {critical == devices.id.end() ? 0 : static_cast<int>(critical - devices.id.begin())};
  std::vector<bool> is_listed(devices_in_row.size());
  is_listed[devices.row[firsts[0]]] = true;
  for (int i = 0; i < std::ssize(devices.row); ++i) {
    if (!is_listed[devices.row[i]]) firsts.push_back(i);
    is_listed[devices.row[i]] = true;
  }
  Ints chosen(std::min(most, firsts.size()));
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = firsts[i * firsts.size() / chosen.size()];
  return chosen;
}

std::string Timeline::position(int device_index) const {
  return fmt::format("({}, {}, {}){}", devices.x[device_index], devices.y[device_index], devices.z[device_index],
                     summary.slices() > 1 ? fmt::format(" of slice {}", devices.slice[device_index]) : "");
}

std::string Timeline::device_name(int index) const {
  return fmt::format("device {} at {}", devices.id[index], position(index));
}

std::string Timeline::link_name(int index) const {
  const int source = links.src[index];
  const auto device = std::find(devices.chip.begin(), devices.chip.end(), source);
  if (links.axis[index] >= 0 && device != devices.chip.end()) {
    return fmt::format("{}{} from {}", links.direction[index] > 0 ? '+' : '-', kAxisNames[links.axis[index]],
                       position(static_cast<int>(device - devices.chip.begin())));
  }
  const auto end = [](const char* word, int chip) { return chip < 0 ? "" : fmt::format(" {} chip {}", word, chip); };
  return kLinkKindTitles[links.kind[index]] + end("from", source) + end("to", links.dst[index]);
}

}  // namespace podsim
