#include "analysis/timeline/timeline.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>

#include "analysis/storage/stored_table.h"
#include "analysis/summary/stored_notices.h"
#include "analysis/timeline/codes.h"
#include "engine/base/notices.h"
#include "engine/base/text.h"
#include "topology/graph/shape.h"

namespace podsim {
namespace {

// Files from before the table of axes tell of an axis only by the positions of the devices that they hold.
bool has_pipeline_stages(const Hdf5Reader& file) {
  if (!file.has("devices/mesh_stage")) return false;
  if (!file.has("mesh/size")) {
    const Timeline::Ints stages = StoredTable(file, "devices", "device_id").any<int>("mesh_stage");
    return std::any_of(stages.begin(), stages.end(), [](int stage) { return stage > 0; });
  }
  const StoredTable axes(file, "mesh", "axis_id");
  const Timeline::Texts names = axes.texts("name");
  const auto stage = std::find(names.begin(), names.end(), "stage");
  return stage != names.end() && axes.any<int>("size")[stage - names.begin()] > 1;
}

// Of each device or op. The names are empty if all have the same job.
Timeline::Texts jobs_of(const Hdf5Reader& file, const StoredTable& table) {
  Timeline::Texts own(table.size());
  if (!table.has("job")) return own;
  const Timeline::Texts names = StoredTable(file, "jobs", "job_id").texts("name");
  const Timeline::Ints jobs = table.any<int>("job");
  if (std::ranges::adjacent_find(jobs, std::not_equal_to()) == jobs.end()) return own;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (jobs[i] >= 0 && jobs[i] < std::ssize(names)) own[i] = names[jobs[i]];
  }
  return own;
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
  if (summary.notices().empty()) {  // An older file has only the texts.
    Notices notices;
    for (const std::string& text : summary.warnings()) notices.add(notice_of_uncoded(text));
    summary.clear_warnings();
    store_notices(notices, summary);
  }
  return summary;
}

std::vector<FaultInterval> read_faults(const Hdf5Reader& file) {
  if (!file.has("faults/fault_id")) return {};
  const StoredTable table(file, "faults", "fault_id");
  const Timeline::Texts names = table.texts("name");
  const Timeline::Reals factors = table.amounts("factor");
  const Timeline::Reals starts = table.amounts("start_s");
  const Timeline::Reals ends = table.amounts("end_s");
  std::vector<FaultInterval> faults(table.size());
  for (std::size_t i = 0; i < faults.size(); ++i) faults[i] = {names[i], factors[i], starts[i], ends[i]};
  return faults;
}

Timeline::Timeline(const Hdf5Reader& source)
    : file(only_timeline(source)),
      summary(read_summary(file)),
      time(StoredTable(file, "usage", "time").amounts("time")),
      bin_s(file.attribute("usage", "bin_s")),
      critical_device(
          static_cast<int>(std::min<double>(file.attribute("spans", "critical_device"), summary.devices()))),
      is_pipeline(has_pipeline_stages(file)),
      devices_in_row(StoredTable(file, "usage", "device_row").any<int>("device_count")),
      links_in_row(StoredTable(file, "usage", "link_row").any<int>("link_count")) {
  for (const std::string name : {"mxu", "vpu", "hbm_bandwidth", "hbm_bytes", "power", "link"}) {
    const std::vector sides{time.size(), name == "link" ? links_in_row.size() : devices_in_row.size()};
    if (time.empty() || file.array("usage/" + name).sides != sides) throw file.damaged("usage/" + name);
  }

  const StoredTable op(file, "ops", "op_id");
  ops = {op.texts("name"),
         file.has("ops/origin") ? op.texts("origin") : Texts(op.size()),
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
         op.indices("bound_by", kOpBounds.size()),
         op.amounts(op.has("slowest_s") ? "slowest_s" : "mean_s"),
         jobs_of(file, op)};

  const StoredTable device(file, "devices", "device_id");
  const std::size_t chips = std::max(summary.chips(), 0);
  if (device.size() == 0) throw file.damaged("devices");
  devices = {device.indices("device_id", summary.devices()),
             device.indices("chip", chips),
             device.indices("slice", chips),
             device.indices("x", chips),
             device.indices("y", chips),
             device.indices("z", chips),
             device.indices("row", devices_in_row.size()),
             is_pipeline ? device.indices("mesh_stage", summary.devices()) : Ints(device.size()),
             jobs_of(file, device)};
  for (int i = 0; i < std::ssize(devices.chip); ++i) device_of_chip_.try_emplace(devices.chip[i], i);

  const StoredTable link(file, "links", "link_id");
  links = {link.indices("src", chips, -1),
           link.indices("dst", chips, -1),
           link.indices("kind", kLinkKinds.size()),
           link.indices("axis", kAxes, -1),
           link.indices("direction", 2, -1),
           link.indices("row", links_in_row.size()),
           link.amounts("bandwidth"),
           link.amounts("bytes")};
  if (link.has("src_switch")) {
    switches = StoredTable(file, "switches", "switch_id").texts("name");
    links.src_switch = link.indices("src_switch", switches.size(), -1);
    links.dst_switch = link.indices("dst_switch", switches.size(), -1);
    links.slice = link.indices("slice", chips);
  }
  if (file.has("dcn_rows/dcn_row")) {
    const StoredTable dcn(file, "dcn_rows", "dcn_row");
    const Ints rows = dcn.indices("dcn_row", links_in_row.size());
    const Texts names = dcn.texts("name");
    for (std::size_t i = 0; i < rows.size(); ++i) dcn_names_[rows[i]] = names[i];
  }

  const StoredTable buffer(file, "buffers", "buffer_id");
  buffers = {buffer.texts("name"), buffer.indices("row", devices_in_row.size()), buffer.indices("at_peak", 2),
             buffer.amounts("bytes"), buffer.amounts("start_ps")};

  const StoredTable load(file, "traffic", "traffic_id");
  traffic = {load.indices("op", op.size()), load.indices("link_row", links_in_row.size()), load.amounts("bytes")};
}

Timeline::Spans Timeline::read_spans() const {
  const StoredTable span(file, "spans", "span_id");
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

double Timeline::recorded_until() const {
  const StoredTable rows(file, "usage", "device_row");
  return rows.has("window_end_s") && rows.size() > 0 ? rows.amounts("window_end_s").front() : summary.time_s();
}

std::optional<Timeline::MemoryPeak> Timeline::memory_peak() const {
  std::vector<MemoryPeak> peaks(devices_in_row.size());
  for (std::size_t i = 0; i < buffers.row.size(); ++i) {
    if (buffers.at_peak[i] == 0) continue;
    MemoryPeak& peak = peaks[buffers.row[i]];
    peak.bytes += buffers.bytes[i];
    peak.time_s = std::max(peak.time_s, buffers.start_ps[i] * 1e-12);
  }
  const auto fullest = std::ranges::max_element(devices.row, {}, [&](int row) { return peaks[row].bytes; });
  MemoryPeak peak = peaks[*fullest];
  peak.device = static_cast<int>(fullest - devices.row.begin());
  return peak.bytes > 0 ? std::optional(peak) : std::nullopt;
}

std::optional<int> Timeline::device_of_chip(int chip) const {
  const auto found = device_of_chip_.find(chip);
  return found == device_of_chip_.end() ? std::nullopt : std::optional(found->second);
}

std::string Timeline::bound_of(std::size_t op) const {
  return ops.kind[op] == "reconfigure" ? std::string(style_of(TimeCategory::kReconfiguration).op_bound)
                                       : kOpBounds[ops.bound_by[op]];
}

// The marks are those of built-in models, of podsim's compiler, of JAX's checkpoints and of XLA.
bool Timeline::is_recomputed(std::size_t op) const {
  const auto is_marked = [&](const char* mark) { return ops.name[op].find(mark) != std::string::npos; };
  return is_marked(", again") || is_marked(", remat") || is_marked("rematted_computation") ||
         ops.origin[op].find(".remat") != std::string::npos;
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

std::string Timeline::owner(std::optional<int> device_index) const {
  return !device_index || devices.job[*device_index].empty() ? "" : " of " + printable(devices.job[*device_index]);
}

std::string Timeline::device_name(int index) const {
  return fmt::format("device {} at {}{}", devices.id[index], position(index), owner(index));
}

std::string Timeline::link_name(int index) const {
  const int source = links.src[index];
  if (const auto device = device_of_chip(source); device && links.axis[index] >= 0) {
    return fmt::format("{}{} from {}{}", links.direction[index] > 0 ? '+' : '-', kAxisNames[links.axis[index]],
                       position(*device), owner(device));
  }
  if (const auto named = dcn_names_.find(links.row[index]); named != dcn_names_.end()) return named->second;
  const auto end = [&](const char* word, int chip, const Ints& switch_at) {
    if (chip >= 0) return fmt::format(" {} chip {}{}", word, chip, owner(device_of_chip(chip)));
    if (switch_at.empty() || switch_at[index] < 0) return std::string();
    return fmt::format(" {} switch {}", word, printable(switches[switch_at[index]]));
  };
  return kLinkKindTitles[links.kind[index]] + end("from", source, links.src_switch) +
         end("to", links.dst[index], links.dst_switch);
}

}  // namespace podsim
